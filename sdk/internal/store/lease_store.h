// Where a box keeps its leases.
#pragma once

#include "sdk/cpp/types/box.h"

namespace rehome {

// Its data store, unless that is a bucket: then the control store. Leases are swapped, and a bucket for bulk
// data need not have conditional writes. The URL decides and no probe does, so that a lease or a tombstone
// is never looked for in the wrong place because a provider has changed.
inline std::string lease_store(const BoxInfo& box) {
  return box.data_store.starts_with("s3://") ? "" : box.data_store;
}

}  // namespace rehome
