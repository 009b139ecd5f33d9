// HTTP requests and replies, as values.
#pragma once

#include <map>

#include "plugins/stores/store-s3/payload.h"

namespace rehome::s3 {

// By their names in lower case.
using Headers = std::map<std::string, std::string>;

struct Request {
  std::string method;
  std::string key;  // Below the store's prefix. Empty for a request to the bucket itself.
  Headers headers;
  std::map<std::string, std::string> query;
  const Payload* payload = nullptr;
  // For a write that the server answers with 429: says whether it is no longer needed.
  std::function<bool()> is_redundant;
};

struct Reply {
  int status = 0;
  Headers headers;
  std::string body;

  bool is_success() const { return status / 100 == 2; }
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found != headers.end() ? found->second : "";
  }
};

// Takes a successful reply's body piece by piece, in place of `Reply::body`.
struct BodyReader {
  std::function<Status(const Reply& head)> begin;
  std::function<Status(std::string_view)> take;
};

}  // namespace rehome::s3
