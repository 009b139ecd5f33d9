// HTTP/1.1 on one channel. It follows no redirect, and knows no proxy.
#pragma once

#include "plugins/stores/store-s3/channel.h"
#include "plugins/stores/store-s3/request.h"

namespace rehome::s3 {

class Connection {
 public:
  explicit Connection(Channel channel) : channel_(std::move(channel)) {}

  // A body that is cut short is an error, and never a shorter body.
  Result<Reply> exchange(const Request& request, const SignedRequest& head, const BodyReader* reader,
                         const Patience& patience);
  // Whether it can carry another request.
  bool is_reusable() const { return !idle_until_.passed() && channel_.is_quiet(); }

 private:
  using Take = std::function<Status(std::string_view)>;

  Status send(const Request& request, const SignedRequest& head, const Patience& patience);
  Result<Reply> read_head(const Patience& patience);
  Status read_body(const Reply& head, const Take& take, const Patience& patience);
  Status read_chunks(const Take& take, const Patience& patience);
  Status read_exactly(int64_t size, const Take& take, const Patience& patience);
  Result<std::string> read_through(std::string_view end, const Patience& patience);
  Result<bool> read_more(const Patience& patience);
  Failure broken(std::string cause) const { return out_of_reach(channel_.endpoint(), std::move(cause)); }

  Channel channel_;
  std::string unread_;
  bool stays_open_ = false;
  Deadline idle_until_;
};

}  // namespace rehome::s3
