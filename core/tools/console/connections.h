// The open connections of an HttpServer. Each has its own thread. Their number is limited, and so is the time
// that a client may take, so that slow clients cannot tie the server up.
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

// One client's connection. Its own thread calls the public methods, while the accepting thread watches its
// deadline.
class Connection {
 public:
  Connection(Fd socket, Duration timeout) : socket_(std::move(socket)), deadline_(Deadline(timeout)) {}

  // Starts the client's deadline. The connection is closed unless the client sends or reads within `timeout`.
  void await_client(Duration timeout);
  // Suspends the deadline while the server works on the request. Returns the time that the client had left.
  Duration begin_work();
  // Stops sending, and discards whatever the client still sends, for a second at most.
  void linger_and_close();

 private:
  friend class Connections;
  // Returns nullopt while the server is working on the request.
  std::optional<Duration> time_left() const;
  // Shuts the socket down, which makes whatever the connection's thread is doing with it fail.
  void disconnect() const;

  Fd socket_;
  mutable Mutex mutex_;
  std::optional<Deadline> deadline_ GUARDED_BY(mutex_);
  bool ended_ = false;   // Guarded by the mutex of Connections.
  std::jthread thread_;  // Declared last, so that it is joined before the rest is destroyed.
};

// The set of open connections. Only the accepting thread may call its methods.
class Connections {
 public:
  Connections() = default;
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  // Disconnects every client, and blocks until their threads have ended.
  ~Connections();

  // Returns whether another connection may be added. At the limit, it disconnects the oldest one that is
  // waiting for its client, so slow clients cannot keep a prompt one out.
  bool make_room();
  // Runs `serve` on a new thread, and throws if none can be started. `socket` must be a duplicate of the
  // descriptor that `serve` uses, so that a disconnect cannot race with `serve` closing its own.
  void add(Fd socket, Duration timeout, std::function<void(Connection&)> serve);
  // Disconnects the clients whose deadline has passed.
  void disconnect_overdue();
  // Stops reading from every connection, and blocks for up to `grace` until they have all ended.
  void drain(Duration grace);

 private:
  void forget_ended();
  size_t count_ended() const REQUIRES(mutex_);
  // Blocks until `count` connections have ended, or the timeout has passed.
  void await_ended(size_t count, Duration timeout);

  Mutex mutex_;                     // Guards `ended_` in each connection.
  std::condition_variable ending_;  // Notified whenever a connection ends.
  std::list<Connection> open_;      // Oldest first.
};

}  // namespace rehome::console
