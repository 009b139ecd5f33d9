// Ed25519 signatures, from OpenSSL. `rehome build publish` signs a build with a SigningKey, and a box runs
// the build only if its config trusts that key. It is separate from the deployment's key, so that it can be
// kept off the boxes.
#pragma once

#include <memory>

#include "sdk/internal/os/files.h"

struct evp_pkey_st;

namespace rehome {

class SigningKey {
 public:
  static SigningKey generate();
  // Reads a PEM file with no passphrase, such as `openssl genpkey -algorithm ed25519` writes. Fails with
  // Code::invalid for any other content.
  static Result<SigningKey> load(const Path& file);

  // Returns the private key in PEM.
  std::string file_text() const;
  // Returns "ed25519:" followed by 64 hexadecimal digits.
  std::string public_key() const;
  // Returns the signature in hexadecimal.
  std::string sign(std::string_view message) const;

 private:
  explicit SigningKey(evp_pkey_st* key);
  std::shared_ptr<evp_pkey_st> key_;
};

// Returns whether `written` has the form of SigningKey::public_key().
bool is_public_key(std::string_view written);
// Verifies a signature. It also returns false if the key or the signature is malformed.
bool is_signed_by(std::string_view public_key, std::string_view message, std::string_view signature);

}  // namespace rehome
