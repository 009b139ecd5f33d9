#include "sdk/internal/crypto/key.h"

#include "sdk/internal/crypto/age.h"
#include "sdk/internal/crypto/ciphers.h"
#include "sdk/internal/crypto/encodings.h"

namespace rehome {
namespace {

constexpr std::string_view identity_prefix = "AGE-SECRET-KEY-";
constexpr std::string_view recipient_prefix = "age";
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr size_t key_file_limit = size_t{64} << 10U;
constexpr size_t fingerprint_length = 16;

// Describes a line that holds no usable identity, without quoting it.
const char* describe_line(std::string_view line) {
  if (line.starts_with("age1")) return "is a public key";
  if (line.starts_with(identity_prefix) && line.find_first_of(" \t#") != std::string_view::npos)
    return "has more text after its identity";
  if (line.starts_with("AGE-SECRET-KEY-1")) return "is an age identity that was mistyped or cut short";
  if (line.starts_with("AGE-")) return "is a kind of age identity that rehome does not support";
  return "is not an age identity";
}

Result<std::vector<std::string>> secrets_in(std::string_view content, const Path& file) {
  if (content.starts_with(byte_order_mark)) content.remove_prefix(byte_order_mark.size());
  if (content.find('\0') != std::string_view::npos)
    return failure(Code::invalid, "the key file {} holds NUL bytes, as UTF-16 does; save it as UTF-8", file);
  const std::string plain = replace_all(replace_all(std::string(content), "\r\n", "\n"), "\r", "\n");
  std::vector<std::string> secrets;
  int number = 0;
  for (const std::string_view padded : split(plain, '\n')) {
    ++number;
    const std::string_view line = trim(padded);
    if (line.empty() || line.starts_with('#')) continue;
    std::optional<std::string> secret = from_bech32(identity_prefix, line);
    if (!secret || secret->size() != x25519_key_size) {
      return failure(
          Code::invalid,
          "line {} of the key file {} {}; copy the whole file that `rehome keygen` or age-keygen wrote",
          number, file, describe_line(line));
    }
    secrets.push_back(std::move(*secret));
  }
  return secrets;
}

}  // namespace

Key Key::generate() { return Key(random_bytes(x25519_key_size)); }

Result<Key> Key::load(const Path& file) {
  const std::string content = TRY(read_file(file, key_file_limit));
  std::vector<std::string> secrets = TRY(secrets_in(content, file));
  if (secrets.empty()) {
    return failure(
        Code::invalid,
        "the key file {} holds no identity; copy it from another box, or make the deployment's first "
        "with `rehome keygen`",
        file);
  }
  if (secrets.size() > 1) {
    return failure(Code::invalid,
                   "the key file {} holds {} identities; keep only the one that the other boxes have", file,
                   secrets.size());
  }
  return Key(std::move(secrets.front()));
}

std::string Key::file_text() const {
  return text(
      "# A rehome deployment's key. Keep it secret, and copy it to every box.\n# public key: {}\n{}\n",
      recipient(), to_bech32(identity_prefix, secret_));
}

std::string Key::recipient() const { return to_bech32(recipient_prefix, x25519_public_key(secret_)); }

std::string Key::fingerprint() const {
  return keyed_hash("fingerprint", "").str().substr(0, fingerprint_length);
}

std::string Key::encrypt(std::string_view plaintext) const {
  return age::encrypt(x25519_public_key(secret_), plaintext);
}

Result<std::string> Key::decrypt(std::string_view ciphertext) const {
  return age::decrypt(secret_, ciphertext);
}

Digest Key::keyed_hash(std::string_view purpose, std::string_view message) const {
  return hmac_sha256(hkdf_sha256(secret_, "rehome/v1", purpose).bytes(), message);
}

std::string Key::close_envelope(std::string_view purpose, std::string_view body) const {
  return encrypt(text("{}\n{}", keyed_hash(purpose, body), body));
}

Result<std::string> Key::open_envelope(std::string_view purpose, std::string_view envelope) const {
  std::string body = TRY(decrypt(envelope));
  const std::string proof = body.substr(0, 2 * Digest::size + 1);
  body.erase(0, proof.size());
  if (!equal_in_constant_time(proof, keyed_hash(purpose, body).str() + '\n')) {
    return failure(Code::corrupt, "it is forged, or was written for another purpose");
  }
  return body;
}

Result<Key> load_box_key(const BoxInfo& box) {
  Result<Key> key = Key::load(box.key_file);
  if (key) return key;
  return caused_by(waiting(Code::unavailable, "box {} cannot read its key_file", box.name),
                   key.error().str());
}

}  // namespace rehome
