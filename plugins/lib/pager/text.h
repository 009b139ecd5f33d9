// Prepares text for a pager's service: makes it safe, shortens it and encodes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/text.h"

namespace rehome::pager {

// Returns valid UTF-8 whose only control characters are tabs and \n. Every kind of line break becomes \n.
// Bytes that are not UTF-8, other control characters and marks that change the reading order become U+FFFD.
std::string sanitize(std::string_view bytes);
// Like sanitize, but tabs and line breaks become spaces.
std::string sanitize_line(std::string_view bytes);

// Returns the longest prefix of whole characters that has at most `limit` bytes.
std::string_view first_characters(std::string_view text, size_t limit);
// Returns at most `limit` bytes, which end in "…" if anything was removed.
std::string shorten(std::string_view text, size_t limit);
// Like shorten, but keeps the last line if it fits, and removes text before that line instead.
std::string shorten_above_last_line(std::string_view text, size_t limit);

// Returns `text` as the value of a header: unchanged when that is safe, or else as RFC 2047 encoded words
// with `separator` between them.
std::string header_text(std::string_view text, std::string_view separator);

// Returns the first half of the SHA-256 of `bytes`, as 32 hexadecimal digits.
std::string fingerprint(std::string_view bytes);
// Returns standard base64, on one line.
std::string padded_base64(std::string_view bytes);
// Accepts standard base64 with or without padding.
std::optional<std::string> decode_base64(std::string_view written);

}  // namespace rehome::pager
