// OpenSSL as simulated processes find it: its chance is the seed's, and it imports each secret key only once.
#include <openssl/evp.h>

#include "tests/sim/machine/scheduler.h"
#include "tests/sim/machine/stand_in.h"

namespace rehome::sim {

STAND_IN(int, RAND_bytes, (char* bytes, int count)) {
  dice().bytes(static_cast<size_t>(count)).copy(bytes, static_cast<size_t>(count));
  return 1;
}

// An import works out the public key, which is slow.
STAND_IN(EVP_PKEY*, EVP_PKEY_new_raw_private_key,
         (int type, ENGINE* engine, const char* bytes, size_t size)) {
  static auto& imported = *new std::map<std::pair<int, std::string>, EVP_PKEY*>;
  EVP_PKEY*& key = imported[{type, std::string(bytes, size)}];
  if (key == nullptr) key = REAL(EVP_PKEY_new_raw_private_key)(type, engine, bytes, size);
  if (key != nullptr) EVP_PKEY_up_ref(key);
  return key;
}

}  // namespace rehome::sim
