// `rehome store serve`: serves one directory store to store-ssh, as sdk/internal/store/wire.h describes.
#pragma once

#include "core/config/config.h"
#include "sdk/cpp/hooks/hook.h"

namespace rehome {

// Returns a config that wires only these hooks, to one bundled plugin. It is for commands that need no config
// file.
Config config_of_one_plugin(const std::string& library, const std::vector<const HookInfo*>& hooks);

// Answers calls from standard input until that ends. It reads no config and no key, and a client can reach
// nothing but the store's objects, so it is safe as the forced command of an SSH key.
Status serve_store(const Path& directory);

}  // namespace rehome
