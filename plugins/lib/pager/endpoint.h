// The HTTP service that a pager posts to. Every pager but pager-smtp uses it.
#pragma once

#include <optional>
#include <string_view>

#include "plugins/lib/pager/attempt.h"
#include "plugins/lib/pager/config.h"
#include "sdk/cpp/http/client.h"

namespace rehome::pager {

// Follows no redirect, and honours HTTPS_PROXY and NO_PROXY. Many threads may post at once.
class Endpoint {
 public:
  // Parts of a pager's schema: the keys that every endpoint has, and those for a service with accounts.
  static constexpr std::string_view keys = R"(
    "url": {"type": "string"},
    "allow_cleartext_login": {"type": "boolean"},
    "headers": {"type": "object", "additionalProperties": {"type": "string"}})";
  static constexpr std::string_view account_keys = R"(
    "token": {"type": "string", "minLength": 1},
    "username": {"type": "string"},
    "password": {"type": "string"})";

  // `below` is added to the URL's path, after a slash. Throws a Problem about a bad config.
  explicit Endpoint(const Config& config, std::string_view default_url = "", std::string_view below = "");

  // Makes one request, and throws a Problem unless it is answered with 2xx. The body is sent as JSON unless
  // `headers` give another Content-Type, and `headers` override those of the config. Returns the response's
  // Date, if it has one.
  std::optional<Time> post(std::string_view body, const Attempt& attempt, http::Headers headers = {}) const;

 private:
  // Removes the URL's path and query, and the values of the configured headers, from a response's body.
  std::string without_secrets(std::string body) const;

  http::Url url_;
  CaFile ca_file_;
  http::Headers headers_;
};

}  // namespace rehome::pager
