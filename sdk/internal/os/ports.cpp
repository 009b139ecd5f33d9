#include "sdk/internal/os/ports.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "sdk/internal/os/files.h"

namespace rehome {

bool is_port_taken(int64_t port) {
  const Fd trial(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(trial.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  return ::bind(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
         errno == EADDRINUSE;
}

}  // namespace rehome
