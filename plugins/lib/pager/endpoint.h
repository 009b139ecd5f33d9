#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugins/lib/pager/clock.h"
#include "plugins/lib/pager/config.h"
#include "plugins/lib/pager/tls.h"
#include "plugins/lib/pager/url.h"

namespace rehome::pager {

// Where a pager posts. It follows no redirect and uses no proxy.
class Endpoint {
 public:
  // For a pager's schema: the keys that this reads, and those of a service that has accounts.
  static constexpr std::string_view keys = R"(
    "url": {"type": "string"},
    "allow_cleartext_login": {"type": "boolean"},
    "headers": {"type": "object", "additionalProperties": {"type": "string"}})";
  static constexpr std::string_view account_keys = R"(
    "token": {"type": "string", "minLength": 1},
    "username": {"type": "string"},
    "password": {"type": "string"})";

  // `below` is added to the URL's path, after a slash.
  explicit Endpoint(const Config& config, std::string_view usual_url = "", std::string_view below = "");

  // Makes one request, and throws unless it is answered with 2xx. The body is JSON unless `headers` say
  // otherwise, and these win over the config's. Gives the answer's Date, if it has one.
  std::optional<Time> post(std::string_view body, const Deadline& deadline, const Pairs& headers = {}) const;

 private:
  std::string head_of_request(size_t body_size, const Pairs& headers) const;

  Url url_;
  Trust trust_;
  Pairs headers_;
};

}  // namespace rehome::pager
