#include "plugins/lib/pager/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdexcept>

namespace rehome::pager {
namespace {

constexpr std::string_view ellipsis = "…";
constexpr std::string_view replacement = "\uFFFD";

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

struct Character {
  char32_t code;
  size_t size;
};

// The one that `bytes` begin with, unless they are not UTF-8.
std::optional<Character> first_character(std::string_view bytes) {
  constexpr std::array<char32_t, 5> least_of_size{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes.front());
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return Character{lead, 1};
  if (size == 1 || size > 4 || size > bytes.size()) return std::nullopt;
  char32_t code = lead & (0x7FU >> size);
  for (const char byte : bytes.substr(1, size - 1)) {
    if (!is_continuation(byte)) return std::nullopt;
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < least_of_size.at(size) || code > 0x10FFFF || is_surrogate) return std::nullopt;
  return Character{code, size};
}

bool is_line_break(char32_t code) {
  return code == '\n' || code == '\r' || code == 0x85 || code == 0x2028 || code == 0x2029;
}

bool is_control(char32_t code) {
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return (code < ' ' && code != '\t') || (code >= 0x7F && code <= 0x9F) || reorders;
}

}  // namespace

std::string clean(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    if (bytes.starts_with("\r\n")) bytes.remove_prefix(1);
    const std::optional<Character> next = first_character(bytes);
    if (next && is_line_break(next->code)) {
      text += '\n';
    } else {
      text += next && !is_control(next->code) ? bytes.substr(0, next->size) : replacement;
    }
    bytes.remove_prefix(next ? next->size : 1);
  }
  return text;
}

std::string clean_line(std::string_view bytes) {
  return replaced(replaced(clean(bytes), "\n", " "), "\t", " ");
}

std::string_view first_characters(std::string_view text, size_t limit) {
  while (limit > 0 && limit < text.size() && is_continuation(text[limit])) --limit;
  return text.substr(0, limit);
}

std::string cut(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  if (limit < ellipsis.size()) return "";
  return std::string(first_characters(text, limit - ellipsis.size())).append(ellipsis);
}

std::string cut_above_last_line(std::string_view text, size_t limit) {
  const size_t last_break = text.rfind('\n', text.find_last_not_of('\n'));
  if (last_break == std::string_view::npos || text.size() - last_break > limit) return cut(text, limit);
  const std::string_view last_line = text.substr(last_break);
  return cut(text.substr(0, last_break), limit - last_line.size()).append(last_line);
}

std::string header_text(std::string_view text, std::string_view separator) {
  // So that a word and a header's name fit RFC 2047's line of 76 characters.
  constexpr size_t bytes_in_word = 39;
  if (is_printable_ascii(text) && text.find("=?") == std::string_view::npos) return std::string(text);
  std::string words;
  while (!text.empty()) {
    const std::string_view part = first_characters(text, bytes_in_word);
    words.append(words.empty() ? "" : separator).append("=?UTF-8?B?" + base64(part) + "?=");
    text.remove_prefix(part.size());
  }
  return words;
}

bool is_printable_ascii(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](char byte) { return byte >= ' ' && byte <= '~'; });
}

bool is_word(std::string_view bytes, std::string_view others) {
  const std::string allowed = "abcdefghijklmnopqrstuvwxyz0123456789" + std::string(others);
  return !bytes.empty() && lower_case(bytes).find_first_not_of(allowed) == std::string::npos;
}

std::string lower_case(std::string_view bytes) {
  std::string lower(bytes);
  for (char& byte : lower) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view bytes) {
  constexpr std::string_view space = " \t\r\n";
  bytes.remove_prefix(std::min(bytes.size(), bytes.find_first_not_of(space)));
  return bytes.substr(0, bytes.find_last_not_of(space) + 1);
}

std::string replaced(std::string_view bytes, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = bytes.find(from)) != std::string_view::npos;) {
    result.append(bytes.substr(0, at)).append(to);
    bytes.remove_prefix(at + from.size());
  }
  return result.append(bytes);
}

std::optional<size_t> parse_number(std::string_view digits, int base) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return number;
}

namespace {

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

int size_of(std::string_view bytes) { return static_cast<int>(bytes.size()); }

}  // namespace

std::string fingerprint(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (SHA256(in(bytes), bytes.size(), out(digest)) == nullptr) throw std::runtime_error("no SHA-256");
  std::string hex;
  for (const unsigned char byte : digest.substr(0, digest.size() / 2))
    hex += {digits[byte / 16], digits[byte % 16]};
  return hex;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string code(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), key.data(), size_of(key), in(bytes), bytes.size(), out(code), nullptr) == nullptr)
    throw std::runtime_error("no HMAC-SHA256");
  return code;
}

std::string base64(std::string_view bytes) {
  std::string written((bytes.size() + 2) / 3 * 4 + 1, '\0');
  written.resize(EVP_EncodeBlock(out(written), in(bytes), size_of(bytes)));
  return written;
}

std::optional<std::string> from_base64(std::string_view written) {
  std::string digits(written.substr(0, written.find_last_not_of('=') + 1));
  if (!is_word(digits, "+/") || digits.size() % 4 == 1) return std::nullopt;
  const size_t size = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  std::string bytes(digits.size(), '\0');
  if (EVP_DecodeBlock(out(bytes), in(digits), size_of(digits)) < 0) return std::nullopt;
  return bytes.substr(0, size);
}

}  // namespace rehome::pager
