// The client of a console's HTTP API. The command line uses it for `--console URL`, in place of the store.
#pragma once

#include <memory>

#include "core/tools/console/instance_index.h"
#include "core/tools/operations/move_api.h"

namespace rehome {

struct ConsoleAddress {
  std::string url;  // http:// or https://, perhaps with a path that a proxy strips.
  std::string token;
  Path ca_file;  // The certificate authorities to trust, in PEM. Empty means the system's.
};

// Checks the address without connecting, and refuses a bad one with RefusalCode::invalid_request. Each call
// on the result makes a new connection, follows no redirect and uses no proxy.
Refusable<std::unique_ptr<MoveApi>> open_console_client(const ConsoleAddress& address);

// Returns all of the console's instances as one page. Refuses if it cannot get a list without gaps.
Refusable<console::InstancePage> list_console_instances(const ConsoleAddress& address);

}  // namespace rehome
