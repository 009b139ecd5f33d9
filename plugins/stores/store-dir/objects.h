// Reading objects. Nothing here takes a lock or changes a file.
#pragma once

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::store_dir {

// The object's version, or an empty one if it is absent. Its bytes go to `output`, if that can write.
Result<std::string> read_object(const Root& root, const ObjectKey& key, const Context& context,
                                const Streams& output = {});

Result<Listing> list_objects(const Root& root, std::string_view prefix, const Context& context);

Status prepare_store(const Path& path, const Context& context);
// Gives the new version.
Result<std::string> put_object(const Root& root, const PutRequest& request, const Streams& input,
                               const Context& context);
Status remove_object(const Root& root, const ObjectKey& key, const Context& context);

}  // namespace rehome::store_dir
