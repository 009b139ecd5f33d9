// A request's body. Its size and digest are signed before it is sent, and it may have to be sent again.
#pragma once

#include <map>
#include "plugins/stores/store-s3/credentials.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::s3 {

class Payload {
 public:
  Payload() : Payload(std::string()) {}
  explicit Payload(std::string bytes);
  // Reads `input` to its end. What is beyond a segment's size goes to a nameless file in `spill_dir`.
  static Result<Payload> gather(const Context& context, const Streams& input, const Path& spill_dir);

  int64_t size() const { return size_; }
  const Digest& digest() const { return digest_; }
  Status each_piece(const std::function<Status(std::string_view)>& use) const;

 private:
  Status append(std::string_view piece, const Path& spill_dir);

  std::vector<std::string> pieces_;
  std::optional<File> rest_;
  int64_t size_ = 0;
  int64_t spilled_ = 0;
  Digest digest_;
};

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

struct SignedRequest {
  std::string target;  // The path and the query.
  Headers headers;
};

// The signature covers the body and every header, so nothing on the way can drop a condition.
SignedRequest sign(const Request& request, const Location& location, const Credentials& keys, Time now);

}  // namespace rehome::s3
