// The deployment's key: one age identity, the same on every box.
#pragma once

#include <string>
#include <string_view>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/types/box.h"
#include "sdk/internal/os/files.h"

namespace rehome {

class Key {
 public:
  static Key generate();
  // Reads a file as age-keygen or `file_text` writes it. An error never quotes the file's content.
  static Result<Key> load(const Path& file);

  std::string file_text() const;
  // "age1...", the public half.
  std::string recipient() const;
  // Tells keys apart, and reveals neither half.
  std::string fingerprint() const;

  // The age v1 format, to this key. Anyone who knows the recipient can write such a file.
  std::string encrypt(std::string_view plaintext) const;
  // Fails with Code::corrupt, and says whether the key is wrong or the bytes are damaged.
  Result<std::string> decrypt(std::string_view ciphertext) const;

  // An HMAC under a key derived for `purpose`. It proves authorship, and hides guessable values.
  Digest keyed_hash(std::string_view purpose, std::string_view message) const;

  // An envelope is an age file that also proves who wrote it, and for what: its plaintext is the body's
  // keyed hash in hexadecimal, a line feed, and the body.
  std::string close_envelope(std::string_view purpose, std::string_view body) const;
  Result<std::string> open_envelope(std::string_view purpose, std::string_view envelope) const;

 private:
  explicit Key(std::string secret) : secret_(std::move(secret)) {}
  std::string secret_;
};

// A key that is not there now may be put back, so this waits.
Result<Key> load_box_key(const BoxInfo& box);

}  // namespace rehome
