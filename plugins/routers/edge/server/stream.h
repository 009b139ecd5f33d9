// The edge's connections, plain or with TLS, and the event loop that they share. Everything in this folder
// runs on that loop's one thread, unless it says otherwise.
#pragma once

#include <openssl/ssl.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <functional>
#include <list>

#include "sdk/cpp/base/time.h"

namespace rehome::edge {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;
using Tls = std::unique_ptr<SSL, void (*)(SSL*)>;
template <class T = void>
using Async = asio::awaitable<T, Executor>;
// Makes an operation of Asio's something to co_await, which returns its error instead of throwing it.
inline constexpr auto awaited = asio::as_tuple_t<asio::use_awaitable_t<Executor>>();

constexpr Duration no_timeout = 24h * 365 * 100;

class Stream;

// The event loop, with all of its open streams.
class Loop {
 public:
  Executor executor() { return context_.get_executor(); }
  void run() { context_.run(); }
  // Runs `work` in the background.
  void spawn(Async<> work) { asio::co_spawn(executor(), std::move(work), asio::detached); }
  Async<> sleep(Duration duration);

  // Ends the waits that have timed out, and reports hang-ups. One look at all streams now and then costs less
  // than a timer for each read.
  void sweep();
  bool has_streams() const { return !streams_.empty(); }

 private:
  friend class Stream;
  std::list<Stream*> streams_;
  std::array<char, size_t{64} << 10U> scratch_{};  // Shared, so that a stream that waits needs no buffer.
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
};

// One connection. One read and one write may wait at a time. Once an operation has failed, the stream is of
// no further use in that direction.
class Stream {
 public:
  enum class Read { data, end, timed_out, failed };
  // TCP does not tell a side that has closed from one that has only finished sending, until it is sent
  // something.
  enum class OtherSide { open, finished, gone };

  Stream(Loop& loop, Socket socket);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Both return a clause that says what went wrong, or an empty string.
  Async<std::string> connect(asio::ip::tcp::endpoint to, Duration timeout);
  Async<std::string> start_tls(Tls tls, Duration timeout);

  // The bytes that have been read and not yet consumed. They stay in place until the next fill().
  std::string_view unread() const { return std::string_view(input_).substr(consumed_); }
  // Consumes all but `rest`, which must be an end of unread().
  void consume_up_to(std::string_view rest) { consumed_ = input_.size() - rest.size(); }
  // Waits for more bytes, and adds them to unread().
  Async<Read> fill(Duration timeout);
  // Makes a fill() that is waiting wait without a limit.
  void lift_read_timeout() { read_deadline_ = Clock::time_point::max(); }
  // `timeout` limits each stall, and not the whole write.
  Async<bool> write(std::string_view bytes, Duration timeout);
  // Writes a few bytes if that needs no wait.
  bool write_at_once(std::string_view bytes);

  void finish_sending();
  // Closes the connection so that the other side sees an error, and ends every wait.
  void abort();
  OtherSide other_side();
  // Whether nothing has come since the last read, not even the end.
  bool is_quiet();
  // Has the kernel notice a machine that has gone, and give up on data that is not taken for `patience`.
  void keep_alive(Duration patience);
  // Until it is replaced, each sweep calls `handle` if the other side is not open. It may be empty.
  void on_hang_up(std::function<void(OtherSide)> handle) { on_hang_up_ = std::move(handle); }

 private:
  friend class Loop;
  // The outcome of one system call or call of OpenSSL.
  struct Attempt {
    enum class Kind { done, wants_read, wants_write, end, failed };
    Kind kind;
    size_t bytes = 0;
  };

  Attempt try_read();
  Attempt try_write(std::string_view bytes);
  Attempt tls_attempt(int result, size_t bytes) const;
  Async<bool> await(Attempt::Kind wanted, Clock::time_point& deadline, Duration timeout);
  void expire(Clock::time_point now);

  Loop& loop_;
  std::list<Stream*>::iterator place_;
  Socket socket_;
  Tls tls_{nullptr, SSL_free};
  std::string input_;
  size_t consumed_ = 0;
  Clock::time_point read_deadline_ = Clock::time_point::max();
  Clock::time_point write_deadline_ = Clock::time_point::max();
  bool has_timed_out_ = false;
  bool has_finished_sending_ = false;
  std::function<void(OtherSide)> on_hang_up_;
};

using SharedStream = std::shared_ptr<Stream>;

}  // namespace rehome::edge
