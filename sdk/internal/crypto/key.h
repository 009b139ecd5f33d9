// The deployment's key: one age identity, which every box has a copy of. It encrypts instance data in the
// store, and authenticates seals, settings and tokens. docs/formats-data.md specifies the constructions.
#pragma once

#include <string>
#include <string_view>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/types/box.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Immutable, and so thread-safe.
class Key {
 public:
  static Key generate();
  // Reads a file that age-keygen or file_text() wrote. Fails with Code::invalid unless it holds exactly one
  // identity, and waits if it cannot be read. An error never quotes the file's content.
  static Result<Key> load(const Path& file);

  // Returns the content of a key file, which includes the secret.
  std::string file_text() const;
  // Returns the public half, as "age1...".
  std::string recipient() const;
  // Returns a short string that tells keys apart, and reveals neither half.
  std::string fingerprint() const;

  // Encrypts to this key in the age v1 format. That does not prove who wrote the file, since anyone who knows
  // the recipient can make one.
  std::string encrypt(std::string_view plaintext) const;
  // Fails with Code::corrupt, with a reason that says whether the key is wrong or the bytes are damaged.
  Result<std::string> decrypt(std::string_view ciphertext) const;

  // Returns an HMAC under a key that is derived for `purpose`. It proves that a holder of the key made it,
  // and unlike a plain hash it does not let others test guesses at `message`.
  Digest keyed_hash(std::string_view purpose, std::string_view message) const;

  // Encrypts and authenticates `body`. The resulting "envelope" is an age file whose plaintext is the body's
  // keyed hash in hexadecimal, a line feed, and the body.
  std::string close_envelope(std::string_view purpose, std::string_view body) const;
  // Returns the body. Fails with Code::corrupt unless the envelope was made with this key and for this
  // purpose.
  Result<std::string> open_envelope(std::string_view purpose, std::string_view envelope) const;

 private:
  explicit Key(std::string secret) : secret_(std::move(secret)) {}
  std::string secret_;
};

// Loads the box's `key_file`. Every error waits, because a missing or damaged key file may be put back.
Result<Key> load_box_key(const BoxInfo& box);

}  // namespace rehome
