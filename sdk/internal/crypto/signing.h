// Ed25519 signatures, from OpenSSL.
#pragma once

#include <memory>

#include "sdk/internal/os/files.h"

struct evp_pkey_st;

namespace rehome {

class SigningKey {
 public:
  static SigningKey generate();
  // A PEM file with no passphrase, as `openssl genpkey -algorithm ed25519` also writes it.
  static Result<SigningKey> load(const Path& file);

  std::string file_text() const;
  // "ed25519:" and 64 hexadecimal digits.
  std::string public_key() const;
  // In hexadecimal.
  std::string sign(std::string_view message) const;

 private:
  explicit SigningKey(evp_pkey_st* key);
  std::shared_ptr<evp_pkey_st> key_;
};

bool is_public_key(std::string_view written);
bool is_signed_by(std::string_view public_key, std::string_view message, std::string_view signature);

}  // namespace rehome
