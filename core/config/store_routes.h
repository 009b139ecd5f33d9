// Under the default wiring a store's URL chooses its plugin: SCHEME:// goes to the entry store-SCHEME, and
// file:// to store-dir. A store hook that the box wires itself takes every call.
#pragma once

#include "core/config/config.h"

namespace rehome {

bool goes_by_scheme(const Config& config, std::string_view hook, const Binding& binding);

// An empty URL is the control store's. Nothing when there is no such entry.
std::optional<std::string> plugin_for_store(const Config& config, const std::string& url);

// Names in those bindings the plugins of the box's own stores, which are then checked and shown as any other.
// One that only another region's store needs is not loaded before a move goes there.
void bind_own_stores(Config& config);
// Whether this is such an entry of the default wiring.
bool is_spare_store_plugin(const Config& config, const std::string& name);

}  // namespace rehome
