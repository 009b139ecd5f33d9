#include "sdk/cpp/base/digest.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include <cstdlib>

#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

// OpenSSL reads a null pointer as "no key", so an empty input still needs an address.
const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.empty() ? "" : bytes.data());
}
unsigned char* out(Digest& digest) { return reinterpret_cast<unsigned char*>(digest.raw.data()); }
int length(std::string_view bytes) { return static_cast<int>(bytes.size()); }

// The algorithm is cached, because fetching it costs more than hashing a short message.
const EVP_MD* algorithm() {
  static const EVP_MD* const fetched = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return fetched;
}

}  // namespace

void require_crypto(bool succeeded) {
  if (succeeded) return;
  ERR_print_errors_fp(stderr);
  std::abort();
}

Result<Digest> Digest::parse(std::string_view hex) {
  const std::string decoded = TRY(from_hex(hex));
  if (decoded.size() != size) return failure(Code::invalid, "it is not a SHA-256 digest");
  Digest digest;
  decoded.copy(digest.raw.data(), size);
  return digest;
}

std::string Digest::str() const { return to_hex(bytes()); }

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require_crypto(context_ && EVP_DigestInit_ex2(context_.get(), algorithm(), nullptr) == 1);
}

Sha256& Sha256::update(std::string_view bytes) {
  require_crypto(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Digest Sha256::finish() {
  Digest digest;
  require_crypto(EVP_DigestFinal_ex(context_.get(), out(digest), nullptr) == 1 &&
                 EVP_DigestInit_ex2(context_.get(), nullptr, nullptr) == 1);
  return digest;
}

Digest sha256(std::string_view bytes) { return Sha256().update(bytes).finish(); }

Digest hmac_sha256(std::string_view key, std::string_view message) {
  Digest digest;
  require_crypto(
      HMAC(EVP_sha256(), in(key), length(key), in(message), message.size(), out(digest), nullptr) != nullptr);
  return digest;
}

Digest hkdf_sha256(std::string_view secret, std::string_view salt, std::string_view info) {
  const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> kdf(
      EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr), EVP_PKEY_CTX_free);
  Digest digest;
  size_t size = Digest::size;
  require_crypto(kdf && EVP_PKEY_derive_init(kdf.get()) == 1 &&
                 EVP_PKEY_CTX_set_hkdf_md(kdf.get(), EVP_sha256()) == 1 &&
                 EVP_PKEY_CTX_set1_hkdf_key(kdf.get(), in(secret), length(secret)) == 1 &&
                 EVP_PKEY_CTX_set1_hkdf_salt(kdf.get(), in(salt), length(salt)) == 1 &&
                 EVP_PKEY_CTX_add1_hkdf_info(kdf.get(), in(info), length(info)) == 1 &&
                 EVP_PKEY_derive(kdf.get(), out(digest), &size) == 1);
  return digest;
}

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  require_crypto(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), length(bytes)) == 1);
  return bytes;
}

std::string random_hex(size_t count) { return to_hex(random_bytes(count)); }

}  // namespace rehome
