// The helper's second process, in which a plugin's code runs.
#pragma once

#include "sdk/internal/os/files.h"

namespace rehome {

// Answers the host's requests on `socket` until it is told to stop. The process ends if the host goes.
void serve_host(Fd socket, int library);

}  // namespace rehome
