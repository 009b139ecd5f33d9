// What the bundled pagers share: HTTP with TLS, logins and proxies, timeouts, level filters and safe text.
// Start at pager.h, and link the CMake target rehome::pager. Like rehome/typed.hpp, it is C++20, is compiled
// into your plugin, and may change between releases.
#pragma once

#include "plugins/lib/pager/endpoint.h"
#include "plugins/lib/pager/pager.h"
#include "plugins/lib/pager/text.h"
