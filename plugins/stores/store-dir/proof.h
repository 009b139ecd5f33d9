// The test that two boxes make together of a store's locks and reads.
#pragma once

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::store_dir {

// Each box in turn holds a lock, which the other must fail to take. The holder then changes objects that the
// other has just read, and unlocks. The other must see the changes as soon as it has the lock.
//
// Both boxes get the same findings. No finding rests on timing: without the other's part, the call waits.
Result<StoreFindings> prove_with_other_box(const Path& path, const ProofRequest& request,
                                           const Context& context);

}  // namespace rehome::store_dir
