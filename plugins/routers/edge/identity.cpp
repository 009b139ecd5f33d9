#include "plugins/routers/edge/identity.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <functional>

namespace rehome::edge {
namespace {

using KeyPair = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;
using Certificate = std::unique_ptr<X509, void (*)(X509*)>;

constexpr const char* authority_name = "rehome edges";

KeyPair key_pair(const Digest& seed) {
  KeyPair pair(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr,
                                   reinterpret_cast<const unsigned char*>(seed.raw.data()), Digest::size),
      EVP_PKEY_free);
  require_crypto(pair != nullptr);
  return pair;
}

void set_common_name(X509_NAME* name, const std::string& common) {
  require_crypto(X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                            reinterpret_cast<const unsigned char*>(common.c_str()), -1, -1,
                                            0) == 1);
}

void add_extension(X509* certificate, int kind, const std::string& value) {
  X509_EXTENSION* extension = X509V3_EXT_nconf_nid(nullptr, nullptr, kind, value.c_str());
  require_crypto(extension != nullptr && X509_add_ext(certificate, extension, -1) == 1);
  X509_EXTENSION_free(extension);
}

// It is valid at all times, so that a wrong clock cannot keep two edges apart.
Certificate certify(const std::string& name, const KeyPair& subject, const KeyPair& authority) {
  Certificate made(X509_new(), X509_free);
  require_crypto(made != nullptr && X509_set_version(made.get(), X509_VERSION_3) == 1 &&
                 ASN1_INTEGER_set(X509_get_serialNumber(made.get()), 1) == 1 &&
                 ASN1_TIME_set_string_X509(X509_getm_notBefore(made.get()), "19700101000000Z") == 1 &&
                 ASN1_TIME_set_string_X509(X509_getm_notAfter(made.get()), "99991231235959Z") == 1 &&
                 X509_set_pubkey(made.get(), subject.get()) == 1);
  set_common_name(X509_get_subject_name(made.get()), name);
  set_common_name(X509_get_issuer_name(made.get()), authority_name);
  const bool is_authority = subject == authority;
  add_extension(made.get(), NID_basic_constraints, is_authority ? "critical,CA:TRUE" : "critical,CA:FALSE");
  if (!is_authority) add_extension(made.get(), NID_subject_alt_name, "DNS:" + name);
  require_crypto(X509_sign(made.get(), authority.get(), nullptr) > 0);
  return made;
}

std::string pem(const std::function<int(BIO*)>& write) {
  const std::unique_ptr<BIO, int (*)(BIO*)> memory(BIO_new(BIO_s_mem()), BIO_free);
  require_crypto(memory != nullptr && write(memory.get()) == 1);
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<size_t>(size)};
}

std::string pem(const Certificate& certificate) {
  return pem([&](BIO* to) { return PEM_write_bio_X509(to, certificate.get()); });
}

}  // namespace

Identity derive_identity(const Key& key, const BoxName& box) {
  const KeyPair authority = key_pair(key.keyed_hash("edge authority", ""));
  const KeyPair own = key_pair(key.keyed_hash("edge key", box.str()));
  return {pem(certify(authority_name, authority, authority)),
          pem(certify(certified_name(box), own, authority)), pem([&](BIO* to) {
            return PEM_write_bio_PrivateKey(to, own.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

}  // namespace rehome::edge
