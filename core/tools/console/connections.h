// The console's open connections: a thread for each, and bounds on their number and their time.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <optional>
#include <thread>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome::console {

constexpr size_t max_connections = 128;

class Connection {
 public:
  Connection(Fd socket, Duration timeout) : socket_(std::move(socket)), deadline_(Deadline(timeout)) {}

  // It is the client's turn, to send or to read, and it is cut off if that takes longer than `patience`.
  void await_client(Duration timeout);
  // It is the console's turn, and nothing cuts that short. Gives the time that the client had left.
  Duration begin_work();
  // Sends no more, and discards what the client still sends, for a second at most.
  void linger_and_close();

 private:
  friend class Connections;
  // Nothing while the console works.
  std::optional<Duration> time_left() const;
  // Whatever its thread is doing with the socket then fails.
  void disconnect() const;

  Fd socket_;
  mutable Mutex mutex_;
  std::optional<Deadline> deadline_ GUARDED_BY(mutex_);
  bool ended_ = false;   // Under the mutex of Connections.
  std::jthread thread_;  // Last, so that it is joined before the rest goes.
};

// For one thread.
class Connections {
 public:
  Connections() = default;
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  // Whether another may be added. At the limit, the oldest of those that wait for their client makes way,
  // so slow clients cannot keep a prompt one out.
  bool make_room();
  // `socket` is a descriptor of its own, so that cutting off cannot race with `serve` closing another.
  void add(Fd socket, Duration timeout, std::function<void(Connection&)> serve);
  void disconnect_overdue();
  // Takes no more input from any, and gives them `grace` to end.
  void drain(Duration grace);

 private:
  void forget_ended();
  size_t count_ended() const REQUIRES(mutex_);
  void await_ended(size_t count, Duration timeout);

  Mutex mutex_;
  std::condition_variable ending_;
  std::list<Connection> open_;
};

}  // namespace rehome::console
