// The typed C++20 SDK, with which the bundled plugins are written. Link the CMake target rehome::typed.
//
// Start at provider.h. Each header under hooks/ declares a group of hooks, with their types and contracts.
// All of this is compiled into your plugin, and may change between releases. The plugin that you have built
// keeps working, because only the C ABI of rehome/plugin.h lies between it and rehome.
#pragma once

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/access.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/checks.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/http/client.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/cpp/plugin/wrapping.h"
#include "sdk/internal/os/files.h"
