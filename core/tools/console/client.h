// The desk behind `--console URL`.
#pragma once

#include <memory>

#include "core/tools/operations/move_api.h"

namespace rehome {

struct ConsoleAddress {
  std::string url;  // http:// or https://, perhaps with a path that a proxy strips.
  std::string token;
  Path ca_file;  // What the server's certificate must lead back to. Empty: the system's authorities.
};

// Checks the address, and connects anew for each request. Redirects are not followed.
Refusable<std::unique_ptr<MoveApi>> open_console_desk(const ConsoleAddress& address);

}  // namespace rehome
