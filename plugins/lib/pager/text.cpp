#include "plugins/lib/pager/text.h"

#include <openssl/evp.h>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/utf8.h"

namespace rehome::pager {
namespace {

constexpr std::string_view ellipsis = "…";
constexpr std::string_view replacement = "\uFFFD";

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

bool is_line_break(uint32_t code) {
  return code == '\n' || code == '\r' || code == 0x85 || code == 0x2028 || code == 0x2029;
}

bool is_control(uint32_t code) {
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return (code < ' ' && code != '\t') || (code >= 0x7F && code <= 0x9F) || reorders;
}

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
int size_of(std::string_view bytes) { return static_cast<int>(bytes.size()); }

}  // namespace

std::string sanitize(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    if (bytes.starts_with("\r\n")) bytes.remove_prefix(1);
    uint32_t code = 0;
    const size_t length = decode_utf8(bytes.data(), bytes.size(), &code);
    if (length > 0 && is_line_break(code)) {
      text += '\n';
    } else {
      text += length > 0 && !is_control(code) ? bytes.substr(0, length) : replacement;
    }
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

std::string sanitize_line(std::string_view bytes) {
  return replace_all(replace_all(sanitize(bytes), "\n", " "), "\t", " ");
}

std::string_view first_characters(std::string_view text, size_t limit) {
  while (limit > 0 && limit < text.size() && is_continuation(text[limit])) --limit;
  return text.substr(0, limit);
}

std::string shorten(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  if (limit < ellipsis.size()) return "";
  return std::string(first_characters(text, limit - ellipsis.size())).append(ellipsis);
}

std::string shorten_above_last_line(std::string_view text, size_t limit) {
  const size_t last_break = text.rfind('\n', text.find_last_not_of('\n'));
  if (last_break == std::string_view::npos || text.size() - last_break > limit) return shorten(text, limit);
  const std::string_view last_line = text.substr(last_break);
  return shorten(text.substr(0, last_break), limit - last_line.size()).append(last_line);
}

std::string header_text(std::string_view text, std::string_view separator) {
  // A word of this many bytes fits, with a header's name, into RFC 2047's line of 76 characters.
  constexpr size_t bytes_in_word = 39;
  if (is_printable_ascii(text) && text.find("=?") == std::string_view::npos) return std::string(text);
  std::string words;
  while (!text.empty()) {
    const std::string_view part = first_characters(text, bytes_in_word);
    words.append(words.empty() ? "" : separator).append("=?UTF-8?B?" + padded_base64(part) + "?=");
    text.remove_prefix(part.size());
  }
  return words;
}

std::string fingerprint(std::string_view bytes) { return sha256(bytes).str().substr(0, Digest::size); }

std::string padded_base64(std::string_view bytes) {
  std::string written((bytes.size() + 2) / 3 * 4 + 1, '\0');
  written.resize(EVP_EncodeBlock(out(written), in(bytes), size_of(bytes)));
  return written;
}

std::optional<std::string> decode_base64(std::string_view written) {
  std::string digits(written.substr(0, written.find_last_not_of('=') + 1));
  if (!is_alphanumeric(digits, "+/") || digits.size() % 4 == 1) return std::nullopt;
  const size_t size = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  std::string bytes(digits.size(), '\0');
  if (EVP_DecodeBlock(out(bytes), in(digits), size_of(digits)) < 0) return std::nullopt;
  return bytes.substr(0, size);
}

}  // namespace rehome::pager
