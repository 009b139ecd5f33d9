#include "core/tools/console/connections.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace rehome::console {
namespace {

constexpr Duration longest_linger = 1s;
constexpr Duration longest_wait_for_room = 50ms;

// OpenSSL writes to sockets without MSG_NOSIGNAL, so a connection's thread must block SIGPIPE.
void block_signals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

}  // namespace

void Connection::await_client(Duration timeout) {
  const Lock lock(mutex_);
  deadline_ = Deadline(timeout);
}

Duration Connection::begin_work() {
  const Lock lock(mutex_);
  return std::exchange(deadline_, std::nullopt).value_or(Deadline()).left();
}

std::optional<Duration> Connection::time_left() const {
  const Lock lock(mutex_);
  return deadline_ ? std::optional(deadline_->left()) : std::nullopt;
}

void Connection::disconnect() const { ::shutdown(socket_.get(), SHUT_RDWR); }

// Closing with input unread resets the connection, and the client may then never see its reply.
void Connection::linger_and_close() {
  await_client(longest_linger);
  ::shutdown(socket_.get(), SHUT_WR);
  std::array<char, 16384> unread{};
  while (time_left() > 0ms && ::recv(socket_.get(), unread.data(), unread.size(), 0) > 0) {
  }
}

Connections::~Connections() {
  for (const Connection& connection : open_) connection.disconnect();
}

bool Connections::make_room() {
  forget_ended();
  if (open_.size() < max_connections) return true;
  const auto idle =
      std::find_if(open_.begin(), open_.end(), [](const Connection& each) { return each.time_left(); });
  if (idle != open_.end()) idle->disconnect();
  await_ended(1, longest_wait_for_room);
  forget_ended();
  return open_.size() < max_connections;
}

void Connections::add(Fd socket, Duration timeout, std::function<void(Connection&)> serve) {
  // Add the connection to `open_` only once it has a thread, since starting one may throw.
  std::list<Connection> added;
  Connection& connection = added.emplace_back(std::move(socket), timeout);
  connection.thread_ = std::jthread([this, &connection, work = std::move(serve)] {
    block_signals();
    work(connection);
    connection.linger_and_close();
    const Lock lock(mutex_);
    connection.ended_ = true;
    ending_.notify_all();
  });
  open_.splice(open_.end(), added);
}

void Connections::disconnect_overdue() {
  forget_ended();
  for (const Connection& connection : open_) {
    if (connection.time_left() == 0ms) connection.disconnect();
  }
}

// Shuts down only the reading side, so that a reply in progress is still sent.
void Connections::drain(Duration grace) {
  for (const Connection& connection : open_) ::shutdown(connection.socket_.get(), SHUT_RD);
  await_ended(open_.size(), grace);
}

size_t Connections::count_ended() const {
  return static_cast<size_t>(std::ranges::count(open_, true, &Connection::ended_));
}

void Connections::await_ended(size_t count, Duration timeout) {
  const Deadline deadline(timeout);
  Lock lock(mutex_);
  while (count_ended() < count && !deadline.passed()) lock.wait_for(ending_, deadline.left());
}

void Connections::forget_ended() {
  const Lock lock(mutex_);
  open_.remove_if([](const Connection& each) { return each.ended_; });
}

}  // namespace rehome::console
