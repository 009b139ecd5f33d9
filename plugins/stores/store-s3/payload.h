// A request's body. Its size and digest are signed before it is sent, and it may have to be sent again.
#pragma once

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

}  // namespace rehome::s3
