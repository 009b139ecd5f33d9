// This box's TCP ports.
#pragma once

#include <cstdint>

namespace rehome {

// Whether something has the port on 127.0.0.1, or on every address.
bool is_port_taken(int64_t port);

}  // namespace rehome
