#include "plugins/routers/edge/server/listeners.h"

#include <fcntl.h>
#include <linux/filter.h>

#include <boost/asio/posix/basic_stream_descriptor.hpp>

namespace rehome::edge {
namespace {

using Watcher = asio::posix::basic_stream_descriptor<Executor>;

// Sends new connections to the app's own socket again, which is the first of those that share the address.
void end_diversion(const Fd& socket) {
  sock_filter first{BPF_RET | BPF_K, 0, 0, 0};
  const sock_fprog filter{1, &first};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &filter, sizeof filter);
}

Ip ip_of(const asio::ip::address& address) {
  return (address.is_v4() ? asio::ip::make_address_v6(asio::ip::v4_mapped, address.to_v4()) : address.to_v6())
      .to_bytes();
}

}  // namespace

struct Listeners::Listener {
  std::string address;
  Fd socket;
  std::optional<Watcher> watcher;  // Set while connections are accepted. It borrows the socket.
  std::string host;                // The host that it stands in for, if any.

  void close() {
    if (watcher) watcher->release();
    watcher.reset();
    socket = Fd();
  }
};

Listeners::Listeners(Proxy& proxy) : proxy_(proxy) {
  for (const std::string& written : proxy.settings.trusted_proxies) {
    if (const std::optional<Network> network = Network::parse(written)) trusted_.push_back(*network);
  }
}

void Listeners::add(const std::vector<std::string>& addresses, std::vector<Fd> sockets) {
  for (size_t i = 0; i < std::min(addresses.size(), sockets.size()); ++i) {
    std::shared_ptr<Listener>& listener = listeners_[addresses[i]];
    if (listener) listener->close();
    ::fcntl(sockets[i].get(), F_SETFL, O_NONBLOCK);
    listener = std::make_shared<Listener>(Listener{addresses[i], std::move(sockets[i])});
  }
}

void Listeners::review() {
  const auto& stand_ins = proxy_.dispatcher.table().stand_ins();
  for (const auto& [address, listener] : listeners_) {
    const bool is_own = address == proxy_.settings.listen || address == proxy_.settings.peer_listen;
    const auto stand_in =
        is_own ? stand_ins.end() : stand_ins.find(Endpoint::parse(address).value_or(Endpoint()).port);
    const bool is_wanted = is_own || stand_in != stand_ins.end();
    if (is_wanted && !is_own) listener->host = stand_in->second.host.str();
    if (!is_wanted && !listener->host.empty()) {
      end_diversion(listener->socket);
      // Connections that wait in the kernel would be reset.
      for (int left = SOMAXCONN; left > 0 && accept_one(*listener);) --left;
    }
    if (!is_wanted || proxy_.is_retired) {
      listener->close();
    } else if (!listener->watcher && (is_own || stand_in->second.active)) {
      listener->watcher.emplace(proxy_.loop.executor(), listener->socket.get());
      proxy_.loop.spawn(accept_all(listener));
    }
  }
  std::erase_if(listeners_, [](const auto& entry) { return !entry.second->socket; });
}

bool Listeners::accept_one(Listener& listener) {
  asio::ip::tcp::endpoint from;
  auto size = static_cast<socklen_t>(from.capacity());
  const int accepted = ::accept4(listener.socket.get(), from.data(), &size, SOCK_CLOEXEC);
  if (accepted < 0) return false;
  const auto client =
      std::make_shared<Stream>(proxy_.loop, Socket(proxy_.loop.executor(), from.protocol(), accepted));
  if (!listener.host.empty()) {
    proxy_.loop.spawn(serve_plain(proxy_, client, listener.host, {}));
    return true;
  }
  const Ip ip = ip_of(from.address());
  Sender sender{Sender::Kind::client, ip_text(ip)};
  if (std::ranges::any_of(trusted_, [&](const Network& each) { return each.contains(ip); }))
    sender.kind = Sender::Kind::proxy;
  if (listener.address == proxy_.settings.peer_listen) sender.kind = Sender::Kind::peer;
  proxy_.loop.spawn(serve_http(proxy_, client, std::move(sender)));
  return true;
}

Async<> Listeners::accept_all(std::shared_ptr<Listener> listener) {
  constexpr int most_at_once = 64;
  while (listener->watcher) {
    int left = most_at_once;
    while (left > 0 && accept_one(*listener)) --left;
    if (left == 0 || errno == EAGAIN || errno == ECONNABORTED) {
      co_await listener->watcher->async_wait(Watcher::wait_read, awaited);
    } else {
      proxy_.dispatcher.count_error("accept_failed");
      co_await proxy_.loop.sleep(50ms);
    }
  }
}

std::vector<std::string> Listeners::addresses() const {
  std::vector<std::string> all;
  all.reserve(listeners_.size());
  for (const auto& [address, listener] : listeners_) all.push_back(address);
  return all;
}

std::vector<Fd> Listeners::copies() const {
  std::vector<Fd> all;
  all.reserve(listeners_.size());
  for (const auto& [address, listener] : listeners_)
    all.emplace_back(::fcntl(listener->socket.get(), F_DUPFD_CLOEXEC, 0));
  return all;
}

}  // namespace rehome::edge
