#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "plugins/lib/pager/attempt.h"

struct addrinfo;

namespace rehome::pager {

struct Address {
  // Whether `host` can be a name, or an IP address without brackets.
  static bool is_host(std::string_view host);

  std::string host;
  uint16_t port = 0;
};

// A TCP connection that never outstays its deadline and never raises SIGPIPE.
class Socket {
 public:
  // Looks the name up, and tries each of its addresses.
  Socket(const Address& address, const Deadline& deadline);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  void send(std::string_view bytes);
  // Waits for some bytes. None means that the other end has closed.
  std::string receive();
  // This end's IP address, without brackets or a scope.
  std::string local_address() const;

 private:
  class Descriptor {
   public:
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { reset(-1); }

    int get() const { return number_; }
    void reset(int number);

   private:
    int number_ = -1;
  };

  // Gives 0, or an errno.
  int connect(const addrinfo& candidate, Duration patience);
  // Waits one step of the deadline at most.
  bool becomes_ready(short event) const;

  Deadline deadline_;
  Descriptor descriptor_;
};

}  // namespace rehome::pager
