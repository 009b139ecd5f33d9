// Makes any bytes into text that stays text, and cuts it to size.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rehome::pager {

// Valid UTF-8 whose only controls are tabs and \n. Each kind of line break becomes \n. Bytes that are not
// UTF-8, other controls, and the marks that make text read in another order become U+FFFD.
std::string clean(std::string_view bytes);
// The same, with spaces for tabs and line breaks.
std::string clean_line(std::string_view bytes);

// The longest run of whole characters that begins `text` and has at most `limit` bytes.
std::string_view first_characters(std::string_view text, size_t limit);
// At most `limit` bytes, which end in "…" if any are missing.
std::string cut(std::string_view text, size_t limit);
// The same, but the last line stays if it fits, and what is missing comes before it.
std::string cut_above_last_line(std::string_view text, size_t limit);

// `text` as the value of a header: as it is when that is safe, or else as RFC 2047's encoded words, with
// `separator` between them.
std::string header_text(std::string_view text, std::string_view separator);

bool is_printable_ascii(std::string_view bytes);
// Whether it is not empty, and has only ASCII letters, digits and the characters of `others`.
bool is_word(std::string_view bytes, std::string_view others);
std::string lower_case(std::string_view bytes);
std::string_view trimmed(std::string_view bytes);
std::string replaced(std::string_view bytes, std::string_view from, std::string_view to);
// Nothing unless all of it is digits, and not too many.
std::optional<size_t> parse_number(std::string_view digits, int base = 10);

// 32 hex digits that stand for `bytes`: the first half of their SHA-256.
std::string fingerprint(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

// With padding, on one line.
std::string base64(std::string_view bytes);
// The padding may be left out.
std::optional<std::string> from_base64(std::string_view written);

}  // namespace rehome::pager
