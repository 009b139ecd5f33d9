#include "sdk/internal/crypto/ciphers.h"

#include <openssl/err.h>
#include <openssl/evp.h>

namespace rehome {
namespace {

using OwnedKey = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;

const unsigned char* readable(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* writable(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

OwnedKey import_key(decltype(EVP_PKEY_new_raw_public_key) import, std::string_view bytes) {
  OwnedKey key(import(EVP_PKEY_X25519, nullptr, readable(bytes), bytes.size()), EVP_PKEY_free);
  require_crypto(key != nullptr);
  return key;
}

}  // namespace

std::string x25519_public_key(std::string_view secret) {
  const OwnedKey key = import_key(EVP_PKEY_new_raw_private_key, secret);
  std::string public_key(x25519_key_size, '\0');
  size_t size = public_key.size();
  require_crypto(EVP_PKEY_get_raw_public_key(key.get(), writable(public_key.data()), &size) == 1);
  return public_key;
}

std::optional<std::string> x25519_shared_secret(std::string_view secret, std::string_view public_key) {
  const OwnedKey ours = import_key(EVP_PKEY_new_raw_private_key, secret);
  const OwnedKey theirs = import_key(EVP_PKEY_new_raw_public_key, public_key);
  const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> exchange(EVP_PKEY_CTX_new(ours.get(), nullptr),
                                                                        EVP_PKEY_CTX_free);
  require_crypto(exchange && EVP_PKEY_derive_init(exchange.get()) == 1);
  std::string shared(x25519_key_size, '\0');
  size_t size = shared.size();
  // OpenSSL itself refuses a result of zeros.
  if (EVP_PKEY_derive_set_peer(exchange.get(), theirs.get()) == 1 &&
      EVP_PKEY_derive(exchange.get(), writable(shared.data()), &size) == 1) {
    return shared;
  }
  ERR_clear_error();
  return std::nullopt;
}

ChaChaPoly::ChaChaPoly(const Digest& key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  require_crypto(context_ && EVP_CipherInit_ex2(context_.get(), EVP_chacha20_poly1305(),
                                                readable(key.bytes()), nullptr, 1, nullptr) == 1);
}

void ChaChaPoly::seal(const Nonce& nonce, std::string_view plaintext, std::string& out) {
  transform(nonce, true, plaintext, out);
  std::array<char, tag_size> tag{};
  require_crypto(finish() &&
                 EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, tag_size, tag.data()) == 1);
  out.append(tag.data(), tag.size());
}

bool ChaChaPoly::open(const Nonce& nonce, std::string_view sealed, std::string& out) {
  if (sealed.size() < tag_size) return false;
  const size_t size = sealed.size() - tag_size;
  transform(nonce, false, sealed.substr(0, size), out);
  std::array<char, tag_size> tag{};
  sealed.copy(tag.data(), tag_size, size);
  require_crypto(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) == 1);
  return finish();
}

void ChaChaPoly::transform(const Nonce& nonce, bool sealing, std::string_view input, std::string& out) {
  require_crypto(
      EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, nonce.data(), sealing ? 1 : 0, nullptr) == 1);
  if (input.empty()) return;
  const size_t start = out.size();
  out.resize(start + input.size());
  int written = 0;
  require_crypto(EVP_CipherUpdate(context_.get(), writable(&out[start]), &written, readable(input),
                                  static_cast<int>(input.size())) == 1);
}

bool ChaChaPoly::finish() {
  unsigned char nothing = 0;
  int written = 0;
  if (EVP_CipherFinal_ex(context_.get(), &nothing, &written) == 1) return true;
  ERR_clear_error();
  return false;
}

}  // namespace rehome
