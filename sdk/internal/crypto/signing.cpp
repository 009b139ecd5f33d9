#include "sdk/internal/crypto/signing.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

constexpr std::string_view public_key_prefix = "ed25519:";
constexpr size_t key_size = 32;
constexpr size_t signature_size = 64;

using Operation = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

// Returns the raw bytes of a public key, or an empty string if `written` is malformed.
std::string raw_key(std::string_view written) {
  const std::string raw = written.starts_with(public_key_prefix)
                              ? from_hex(written.substr(public_key_prefix.size())).value_or("")
                              : "";
  return raw.size() == key_size ? raw : "";
}

}  // namespace

SigningKey::SigningKey(EVP_PKEY* key) : key_(key, EVP_PKEY_free) {}

SigningKey SigningKey::generate() {
  const std::string secret = random_bytes(key_size);
  SigningKey made(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, in(secret), secret.size()));
  require_crypto(made.key_ != nullptr);
  return made;
}

Result<SigningKey> SigningKey::load(const Path& file) {
  const std::string pem = TRY(read_file(file, size_t{64} << 10U));
  const Buffer buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // OpenSSL would otherwise ask for a passphrase on the terminal.
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  SigningKey loaded(PEM_read_bio_PrivateKey(buffer.get(), nullptr, no_passphrase, nullptr));
  if (loaded.key_ && EVP_PKEY_get_id(loaded.key_.get()) == EVP_PKEY_ED25519) return loaded;
  return failure(Code::invalid, "{} is not an Ed25519 private key in PEM with no passphrase", file);
}

std::string SigningKey::file_text() const {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  require_crypto(PEM_write_bio_PrivateKey(buffer.get(), key_.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
                 1);
  std::string pem(BIO_ctrl_pending(buffer.get()), '\0');
  require_crypto(BIO_read(buffer.get(), pem.data(), static_cast<int>(pem.size())) > 0);
  return pem;
}

std::string SigningKey::public_key() const {
  std::string raw(key_size, '\0');
  size_t size = raw.size();
  require_crypto(EVP_PKEY_get_raw_public_key(key_.get(), out(raw), &size) == 1);
  return std::string(public_key_prefix) + to_hex(raw);
}

std::string SigningKey::sign(std::string_view message) const {
  const Operation signing(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(signature_size, '\0');
  size_t size = signature.size();
  require_crypto(EVP_DigestSignInit(signing.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
                 EVP_DigestSign(signing.get(), out(signature), &size, in(message), message.size()) == 1);
  return to_hex(signature);
}

bool is_public_key(std::string_view written) { return !raw_key(written).empty(); }

bool is_signed_by(std::string_view public_key, std::string_view message, std::string_view signature) {
  const std::string raw = raw_key(public_key);
  const std::string proof = from_hex(signature).value_or("");
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, in(raw), raw.size()), EVP_PKEY_free);
  const Operation checking(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return key && EVP_DigestVerifyInit(checking.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
         EVP_DigestVerify(checking.get(), in(proof), proof.size(), in(message), message.size()) == 1;
}

}  // namespace rehome
