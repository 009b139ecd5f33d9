// OpenSSL's digests and base64, on strings.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rehome::pager {

// 32 hex digits that stand for `bytes`: the first half of their SHA-256.
std::string fingerprint(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

// With padding, on one line.
std::string base64(std::string_view bytes);
// The padding may be left out.
std::optional<std::string> from_base64(std::string_view written);

}  // namespace rehome::pager
