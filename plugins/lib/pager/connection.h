#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugins/lib/pager/socket.h"
#include "plugins/lib/pager/tls.h"

namespace rehome::pager {

// A conversation in lines, which begins in the clear. It takes no more than 64 KiB from the other end.
class Connection {
 public:
  Connection(const Address& address, const Deadline& deadline)
      : host_(address.host), socket_(address, deadline) {}

  void start_tls(const Trust& trust);
  std::string local_address() const { return socket_.local_address(); }
  void write(std::string_view bytes);
  // Without its line break. Throws if the connection ends first.
  std::string read_line();
  // Fewer only if the connection ends first.
  std::string read(size_t count);

 private:
  // False at the end.
  bool read_more();

  std::string host_;
  Socket socket_;
  std::optional<Tls> tls_;
  std::string unread_;
  size_t received_ = 0;
};

}  // namespace rehome::pager
