// The certificates with which edges know each other. Every box derives the same authority from the
// deployment's key, and with it signs a key for its own edge. The edge gets neither the deployment's key nor
// the authority's.
#pragma once

#include "plugins/routers/edge/messages.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::edge {

// Returns the same bytes each time.
Identity derive_identity(const Key& key, const BoxName& box);

// Returns the name in the certificate of a box's edge. A box's own name need not be valid in one.
inline std::string certified_name(const BoxName& box) {
  return sha256(box.str()).str().substr(0, 40) + ".edge";
}

}  // namespace rehome::edge
