// Changing a store. Writers of one key take turns, and only for the comparison, the rename and its sync.
#pragma once

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::store_dir {

Status prepare_store(const Path& path, const Context& context);
// Gives the new version.
Result<std::string> put_object(const Root& root, const PutRequest& request, const Streams& input,
                               const Context& context);
Status remove_object(const Root& root, const ObjectKey& key, const Context& context);

}  // namespace rehome::store_dir
