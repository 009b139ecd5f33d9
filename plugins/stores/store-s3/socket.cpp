#include "plugins/stores/store-s3/socket.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <future>
#include <system_error>
#include <thread>

namespace rehome::s3 {
namespace {

// While other addresses remain to be tried.
constexpr Duration time_for_one_address = 2s;

struct Addresses {
  int error = 0;
  std::shared_ptr<addrinfo> first;
};

Addresses look_up(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (error != 0) return {error};
  return {0, {found, ::freeaddrinfo}};
}

// A look-up cannot be cancelled, so it has a thread that can be left behind. Plugins are never unloaded.
Result<Addresses> resolve(const Endpoint& endpoint, const Patience& patience) {
  if (endpoint.is_numeric()) return look_up(endpoint.host, endpoint.port);
  // RFC 6761 keeps these names for the loopback, and not every resolver knows that.
  const std::string host = endpoint.host.ends_with(".localhost") ? "localhost" : endpoint.host;
  std::packaged_task<Addresses()> task([host, port = endpoint.port] { return look_up(host, port); });
  std::future<Addresses> found = task.get_future();
  std::thread(std::move(task)).detach();
  for (const Deadline limit(patience.stall); found.wait_for(cancellation_lag) != std::future_status::ready;) {
    TRY(patience.context.check_not_cancelled());
    if (limit.passed()) return Addresses{EAI_AGAIN};
  }
  return found.get();
}

// Gives the system's error, or 0.
Result<int> connect_socket(const Fd& socket, const addrinfo& address, const Patience& patience) {
  if (!socket) return errno;
  if (::connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  if (!TRY(await_socket(socket, POLLOUT, patience))) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return error;
}

int unacknowledged_bytes(const Fd& socket) {
  int count = 0;
  ::ioctl(socket.get(), SIOCOUTQ, &count);
  return count;
}

}  // namespace

Failure out_of_reach(const Endpoint& endpoint, std::string cause) {
  return caused_by(waiting(Code::unavailable, "the S3 server {} is out of reach", endpoint),
                   std::move(cause));
}

Result<Fd> connect_to(const Endpoint& endpoint, const Patience& patience) {
  const Addresses addresses = TRY(resolve(endpoint, patience));
  if (addresses.error != 0) return out_of_reach(endpoint, ::gai_strerror(addresses.error));
  const Deadline limit(patience.stall);
  int error = ETIMEDOUT;
  for (const addrinfo* each = addresses.first.get(); each != nullptr && !limit.passed();
       each = each->ai_next) {
    const Duration time =
        each->ai_next != nullptr ? std::min(limit.left(), time_for_one_address) : limit.left();
    Fd socket(::socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    error = TRY(connect_socket(socket, *each, {patience.context, time}));
    if (error == 0) return socket;
  }
  return out_of_reach(endpoint, std::generic_category().message(error));
}

// On a slow link the kernel is still sending an upload long after it took the last byte. That is no stall.
Result<bool> await_socket(const Fd& socket, short events, const Patience& patience) {
  int queued = 0;
  for (Deadline stalled(patience.stall); !stalled.passed();) {
    TRY(patience.context.check_not_cancelled());
    pollfd wanted{.fd = socket.get(), .events = events};
    if (::poll(&wanted, 1, static_cast<int>(std::min(cancellation_lag, stalled.left()).count())) > 0)
      return true;
    const int before = std::exchange(queued, unacknowledged_bytes(socket));
    if (queued < before) stalled = Deadline(patience.stall);
  }
  return false;
}

Status pause_for(const Context& context, Duration duration) {
  for (const Deadline end(duration); !end.passed();) {
    TRY(context.check_not_cancelled());
    std::this_thread::sleep_for(std::min(end.left(), cancellation_lag));
  }
  return context.check_not_cancelled();
}

}  // namespace rehome::s3
