// An S3 request, its body, and its AWS Signature Version 4. Bucket signs and sends these.
//
// rehome signs requests itself, because the signer of libcurl 7.88 gets queries and streamed bodies wrong.
#pragma once

#include <map>

#include "plugins/stores/store-s3/credentials.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/http/client.h"
#include "sdk/internal/os/files.h"

namespace rehome::s3 {

// A request's body. It is stored whole, because its size and digest are signed before it is sent, and because
// a retry sends it again.
class Payload {
 public:
  Payload() : Payload(std::string()) {}
  explicit Payload(std::string bytes);
  // Reads `input` to its end. Anything beyond the size of a segment goes to an unnamed file in `spill_dir`.
  static Result<Payload> gather(const Context& context, const Streams& input, const Path& spill_dir);

  int64_t size() const { return size_; }
  const Digest& digest() const { return digest_; }
  // Returns a function that gives the payload piece by piece, and must not be called after the last piece.
  // Each piece is valid until the next call. The function borrows this object.
  std::function<Result<std::string_view>()> reader() const;

 private:
  Status append(std::string_view piece, const Path& spill_dir);

  std::vector<std::string> pieces_;
  std::optional<File> rest_;
  int64_t size_ = 0;
  int64_t spilled_ = 0;
  Digest digest_;
};

struct Request {
  std::string method;
  std::string key;        // Below the store's prefix. Empty for a request to the bucket itself.
  http::Headers headers;  // The names must be in lower case, as the signature needs them.
  std::map<std::string, std::string> query;
  const Payload* payload = nullptr;
  // Optional. Called when the server answers a write with 429, and returns true if it is no longer needed.
  std::function<bool()> is_redundant;
};

// Returns the HTTP request, without its body. The signature covers the body and every header of `request`, so
// nothing on the way can drop a condition.
http::Request sign(const Request& request, const Location& location, const Credentials& keys, Time now);

}  // namespace rehome::s3
