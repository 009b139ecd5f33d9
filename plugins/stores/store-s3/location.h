// Parses the URL of an S3 store. The URL alone says where the store is, so it means the same on every box.
#pragma once

#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"
#include "sdk/cpp/http/url.h"

namespace rehome::s3 {

struct Location {
  std::string bucket;
  std::string prefix;  // Empty, or ending in '/'.
  std::string region;
  http::Origin endpoint;
  bool virtual_host = false;  // Whether the bucket's name goes into the host instead of the path.

  // Parses s3://BUCKET/PREFIX?endpoint=URL&region=NAME&addressing=path|virtual. Fails with Code::invalid. The
  // error never quotes the URL, into which somebody may have written a key.
  static Result<Location> parse(std::string_view url);

  // Returns the server that requests go to.
  http::Origin server() const;
  // Returns the path of an object on that server. An empty key stands for the bucket itself.
  std::string path_of(std::string_view key) const;
  // Returns "s3://bucket/prefix", for messages.
  std::string str() const;
};

// Parses a URL that has only a scheme, a host and perhaps a port. Fails as Location::parse does.
Result<http::Origin> parse_endpoint(std::string_view url);
bool is_region_name(std::string_view name);

// Encodes every byte except RFC 3986's unreserved characters.
std::string percent_encode(std::string_view bytes);
// A '%' that is not followed by two hexadecimal digits stands for itself.
std::string percent_decode(std::string_view written);

}  // namespace rehome::s3
