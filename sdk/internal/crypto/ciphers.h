// Wrappers of OpenSSL's X25519 and ChaCha20-Poly1305, from which age.cpp builds the age format. Keys are raw
// bytes, and a key of the wrong size aborts the process.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sdk/cpp/base/digest.h"

struct evp_cipher_ctx_st;

namespace rehome {

// The size of both secret and public keys.
constexpr size_t x25519_key_size = 32;

std::string x25519_public_key(std::string_view secret);
// Returns nullopt for a public key of low order, with which every secret would give zeros.
std::optional<std::string> x25519_shared_secret(std::string_view secret, std::string_view public_key);

// Authenticated encryption under one key. Not thread-safe.
class ChaChaPoly {
 public:
  static constexpr size_t tag_size = 16;
  using Nonce = std::array<unsigned char, 12>;

  explicit ChaChaPoly(const Digest& key);

  // Appends the ciphertext and its tag to `out`. A nonce must never be used twice with one key.
  void seal(const Nonce& nonce, std::string_view plaintext, std::string& out);
  // Appends the plaintext to `out`. Returns false if `sealed` is not authentic, and what was appended must
  // then not be used.
  [[nodiscard]] bool open(const Nonce& nonce, std::string_view sealed, std::string& out);

 private:
  void transform(const Nonce& nonce, bool sealing, std::string_view input, std::string& out);
  bool finish();

  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

}  // namespace rehome
