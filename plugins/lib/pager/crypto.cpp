#include "plugins/lib/pager/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <stdexcept>

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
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
