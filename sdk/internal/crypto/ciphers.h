// X25519 and ChaCha20-Poly1305, from OpenSSL.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sdk/cpp/base/digest.h"

struct evp_cipher_ctx_st;

namespace rehome {

// Of secret and public keys alike.
constexpr size_t x25519_key_size = 32;

std::string x25519_public_key(std::string_view secret);
// Nothing for a public key of low order, with which every secret gives zeros.
std::optional<std::string> x25519_shared_secret(std::string_view secret, std::string_view public_key);

class ChaChaPoly {
 public:
  static constexpr size_t tag_size = 16;
  using Nonce = std::array<unsigned char, 12>;

  explicit ChaChaPoly(const Digest& key);

  // Both append to `out`. When `open` says no, what it appended must not be used.
  void seal(const Nonce& nonce, std::string_view plaintext, std::string& out);
  [[nodiscard]] bool open(const Nonce& nonce, std::string_view sealed, std::string& out);

 private:
  void transform(const Nonce& nonce, bool sealing, std::string_view input, std::string& out);
  bool finish();

  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

}  // namespace rehome
