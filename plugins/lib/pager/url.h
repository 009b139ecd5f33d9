#pragma once

#include <string>
#include <string_view>

#include "plugins/lib/pager/socket.h"

namespace rehome::pager {

// An http or https URL. Its path and query stay exactly as they were written.
struct Url {
  // Throws a problem that speaks of the key `url` and does not quote it, since a URL can be a secret.
  static Url parse(std::string_view written);

  bool is_secure = true;
  std::string authority;  // The host and any port, for the Host header.
  Address address;
  std::string path;
  std::string query;  // With its '?', or empty.
};

}  // namespace rehome::pager
