// Where a store is. Its URL alone says that, so the URL means the same on every box.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome::s3 {

struct Endpoint {
  bool tls = true;
  std::string host;  // In lower case. An IPv6 address has no brackets.
  uint16_t port = 0;

  static Result<Endpoint> parse(std::string_view url);
  bool is_numeric() const;
  // As in a Host header.
  std::string str() const;
  bool operator==(const Endpoint&) const = default;
};

struct Location {
  std::string bucket;
  std::string prefix;  // Empty, or ending in '/'.
  std::string region;
  Endpoint endpoint;
  bool virtual_host = false;

  // s3://BUCKET/PREFIX?endpoint=URL&region=NAME&addressing=path|virtual
  // An error never quotes the URL, into which somebody may have written a key.
  static Result<Location> parse(std::string_view url);

  // Where requests go, and their path there. An empty key stands for the bucket itself.
  Endpoint server() const;
  std::string path_of(std::string_view key) const;
  // "s3://bucket/prefix"
  std::string str() const;
};

bool is_region_name(std::string_view name);

// Leaves only RFC 3986's unreserved characters as they are.
std::string percent_encode(std::string_view bytes);
// A '%' that two hexadecimal digits do not follow stands for itself.
std::string percent_decode(std::string_view written);

}  // namespace rehome::s3
