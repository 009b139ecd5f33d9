// Reads, lists, writes and removes the objects of a directory store, for the handlers in plugin.cpp.
//
// Readers take no lock and change no file. Writers of the same key take turns, but only for checking the
// condition, the rename and its sync. Any number of threads and processes may call these functions, each with
// its own Root.
#pragma once

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::store_dir {

// Returns the object's version, or an empty string if it is absent. If `output` can write, it receives the
// bytes. What this returns is durable, even if the writer has not synced it yet.
Result<std::string> read_object(const Root& root, const ObjectKey& key, const Context& context,
                                const Streams& output = {});

// Lists the objects at any depth below `prefix`, sorted by key.
Result<Listing> list_objects(const Root& root, std::string_view prefix, const Context& context);

// Creates the store unless it exists. Several processes may do so at once.
Status prepare_store(const Path& path, const Context& context);
// Replaces the object atomically and durably, and returns its new version. Fails with Code::conflict if the
// request's condition does not hold. The outcome is unknown if the rename or its sync fails. Requires
// Access::write.
Result<std::string> put_object(const Root& root, const PutRequest& request, const Streams& input,
                               const Context& context);
// Durably removes the object, if it exists, and then any folders that this leaves empty. Requires
// Access::write.
Status remove_object(const Root& root, const ObjectKey& key, const Context& context);

}  // namespace rehome::store_dir
