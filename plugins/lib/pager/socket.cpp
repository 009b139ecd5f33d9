#include "plugins/lib/pager/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <future>
#include <system_error>
#include <thread>

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

struct Lookup {
  int error = 0;
  std::shared_ptr<addrinfo> found;
};

Lookup look_up(const Address& address, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) return {error};
  return {0, {found, ::freeaddrinfo}};
}

// The resolver cannot be interrupted, so it gets a thread that can be left behind. That is safe because the
// thread borrows nothing, and a plugin is never unloaded.
std::shared_ptr<addrinfo> resolve(const Address& address, const Deadline& deadline) {
  if (const Lookup numeric = look_up(address, AI_NUMERICHOST); numeric.found) return numeric.found;
  std::packaged_task<Lookup()> task([address] { return look_up(address, 0); });
  std::future<Lookup> answer = task.get_future();
  std::thread(std::move(task)).detach();
  while (answer.wait_for(deadline.next_step()) != std::future_status::ready) continue;
  const Lookup lookup = answer.get();
  if (!lookup.found) throw unavailable("the service's name cannot be resolved", ::gai_strerror(lookup.error));
  return lookup.found;
}

int count_from(const addrinfo* first) { return first == nullptr ? 0 : 1 + count_from(first->ai_next); }

void throw_unless_passing(int error) {
  if (error == EAGAIN || error == EINTR) return;
  throw unavailable("the connection to the service broke", std::generic_category().message(error));
}

}  // namespace

bool Address::is_host(std::string_view host) {
  in6_addr ignored{};
  if (is_word(host, "-._")) return !host.starts_with('.');
  return is_word(host, ":.") && ::inet_pton(AF_INET6, std::string(host).c_str(), &ignored) == 1;
}

void Socket::Descriptor::reset(int number) {
  if (number_ >= 0) ::close(number_);
  number_ = number;
}

Socket::Socket(const Address& address, const Deadline& deadline) : deadline_(deadline) {
  const std::shared_ptr<addrinfo> candidates = resolve(address, deadline);
  int error = 0;
  for (const addrinfo* each = candidates.get(); each != nullptr; each = each->ai_next) {
    // Each has its share of the time, so that an address that swallows packets does not hide one that works.
    error = connect(*each, deadline.left() / count_from(each));
    if (error == 0) return;
  }
  deadline.check();
  throw unavailable("the service cannot be reached", std::generic_category().message(error));
}

int Socket::connect(const addrinfo& candidate, Duration patience) {
  const auto given_up = std::chrono::steady_clock::now() + patience;
  descriptor_.reset(::socket(candidate.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int socket = descriptor_.get();
  if (socket < 0) return errno;
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (::connect(socket, candidate.ai_addr, candidate.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  while (!becomes_ready(POLLOUT)) {
    if (std::chrono::steady_clock::now() >= given_up) return ETIMEDOUT;
  }
  int error = 0;
  socklen_t size = sizeof error;
  return ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

bool Socket::becomes_ready(short event) const {
  pollfd watched{descriptor_.get(), event, 0};
  return ::poll(&watched, 1, static_cast<int>(deadline_.next_step().count())) > 0;
}

void Socket::send(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!becomes_ready(POLLOUT)) continue;
    const ssize_t count = ::send(descriptor_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) throw_unless_passing(errno);
    if (count > 0) bytes.remove_prefix(count);
  }
}

std::string Socket::local_address() const {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = static_cast<sockaddr*>(static_cast<void*>(&storage));
  std::array<char, NI_MAXHOST> written{};
  if (::getsockname(descriptor_.get(), address, &size) != 0 ||
      ::getnameinfo(address, size, written.data(), written.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    throw unavailable("the connection has no local address");
  const std::string scoped = written.data();
  return scoped.substr(0, scoped.find('%'));
}

std::string Socket::receive() {
  std::array<char, 4096> buffer{};
  while (true) {
    if (!becomes_ready(POLLIN)) continue;
    const ssize_t count = ::recv(descriptor_.get(), buffer.data(), buffer.size(), 0);
    if (count >= 0) return {buffer.data(), static_cast<size_t>(count)};
    throw_unless_passing(errno);
  }
}

}  // namespace rehome::pager
