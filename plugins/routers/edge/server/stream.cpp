#include "plugins/routers/edge/server/stream.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>

namespace rehome::edge {
namespace {

// An idle stream gives back a buffer that is larger than this.
constexpr size_t kept_buffer_size = 4096;

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

Stream::OtherSide other_side_of(const pollfd& polled, bool has_finished_sending) {
  // The kernel also reports a hang-up once both sides have finished in good order.
  if ((polled.revents & (POLLERR | POLLNVAL)) != 0 ||
      ((polled.revents & POLLHUP) != 0 && !has_finished_sending))
    return Stream::OtherSide::gone;
  return (polled.revents & POLLRDHUP) != 0 ? Stream::OtherSide::finished : Stream::OtherSide::open;
}

}  // namespace

Async<> Loop::sleep(Duration duration) {
  Timer timer(executor(), duration);
  co_await timer.async_wait(awaited);
}

void Loop::sweep() {
  const Clock::time_point now = Clock::now();
  std::vector<Stream*> watched;
  std::vector<pollfd> polled;
  for (Stream* stream : streams_) {
    stream->expire(now);
    if (!stream->on_hang_up_ || !stream->socket_.is_open()) continue;
    watched.push_back(stream);
    polled.push_back({stream->socket_.native_handle(), POLLRDHUP});
  }
  if (polled.empty() || ::poll(polled.data(), polled.size(), 0) <= 0) return;
  for (size_t i = 0; i < watched.size(); ++i) {
    const Stream::OtherSide side = other_side_of(polled[i], watched[i]->has_finished_sending_);
    if (side != Stream::OtherSide::open) watched[i]->on_hang_up_(side);
  }
}

Stream::Stream(Loop& loop, Socket socket)
    : loop_(loop), place_(loop.streams_.insert(loop.streams_.end(), this)), socket_(std::move(socket)) {
  if (socket_.is_open()) set_option(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, 1);
}

Stream::~Stream() { loop_.streams_.erase(place_); }

void Stream::expire(Clock::time_point now) {
  if (now < read_deadline_ && now < write_deadline_) return;
  has_timed_out_ = true;
  boost::system::error_code ignored;
  socket_.cancel(ignored);
}

Async<bool> Stream::await(Attempt::Kind wanted, Clock::time_point& deadline, Duration timeout) {
  deadline = Clock::now() + timeout;
  const auto [error] = co_await socket_.async_wait(
      wanted == Attempt::Kind::wants_read ? Socket::wait_read : Socket::wait_write, awaited);
  deadline = Clock::time_point::max();
  co_return !error;
}

Async<std::string> Stream::connect(asio::ip::tcp::endpoint to, Duration timeout) {
  write_deadline_ = Clock::now() + timeout;
  auto [error] = co_await socket_.async_connect(to, awaited);
  write_deadline_ = Clock::time_point::max();
  if (error) co_return has_timed_out_ ? "no answer in time" : error.message();
  // A socket that the kernel gives the very port that it calls connects to itself.
  if (socket_.local_endpoint(error) == to) {
    abort();
    co_return "nothing listens";
  }
  set_option(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, 1);
  co_return "";
}

Stream::Attempt Stream::tls_attempt(int result, size_t bytes) const {
  switch (result == 1 ? SSL_ERROR_NONE : SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_NONE:
      return {Attempt::Kind::done, bytes};
    case SSL_ERROR_WANT_READ:
      return {Attempt::Kind::wants_read};
    case SSL_ERROR_WANT_WRITE:
      return {Attempt::Kind::wants_write};
    case SSL_ERROR_ZERO_RETURN:
      return {Attempt::Kind::end};
    default:
      // A leftover error would be blamed on the next stream.
      ERR_clear_error();
      return {Attempt::Kind::failed};
  }
}

Async<std::string> Stream::start_tls(Tls tls, Duration timeout) {
  tls_ = std::move(tls);
  boost::system::error_code error;
  socket_.native_non_blocking(true, error);
  if (error || !tls_ || SSL_set_fd(tls_.get(), socket_.native_handle()) != 1)
    co_return "TLS cannot be set up";
  for (const Deadline deadline(timeout);;) {
    const Attempt attempt = tls_attempt(SSL_do_handshake(tls_.get()), 0);
    if (attempt.kind == Attempt::Kind::done) co_return "";
    if (SSL_get_verify_result(tls_.get()) == X509_V_ERR_HOSTNAME_MISMATCH)
      co_return "another box's edge answers";
    if (attempt.kind == Attempt::Kind::end || attempt.kind == Attempt::Kind::failed)
      co_return "what answers is no edge with this deployment's key";
    const bool is_ready = co_await await(attempt.kind, read_deadline_, deadline.left());
    if (!is_ready) co_return "no TLS handshake in time";
  }
}

Stream::Attempt Stream::try_read() {
  if (!socket_.is_open()) return {Attempt::Kind::failed};
  auto& scratch = loop_.scratch_;
  size_t count = 0;
  if (tls_) {
    const int result = SSL_read_ex(tls_.get(), scratch.data(), scratch.size(), &count);
    return tls_attempt(result, count);
  }
  const ssize_t got = ::recv(socket_.native_handle(), scratch.data(), scratch.size(), MSG_DONTWAIT);
  if (got < 0) return {errno == EAGAIN ? Attempt::Kind::wants_read : Attempt::Kind::failed};
  return {got == 0 ? Attempt::Kind::end : Attempt::Kind::done, static_cast<size_t>(got)};
}

Stream::Attempt Stream::try_write(std::string_view bytes) {
  if (!socket_.is_open()) return {Attempt::Kind::failed};
  size_t count = 0;
  if (tls_) {
    const int result = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count);
    return tls_attempt(result, count);
  }
  const ssize_t sent =
      ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) return {errno == EAGAIN ? Attempt::Kind::wants_write : Attempt::Kind::failed};
  return {Attempt::Kind::done, static_cast<size_t>(sent)};
}

// It waits before it reads, so that one fast sender cannot keep the loop to itself. OpenSSL keeps no bytes
// back, since the scratch buffer holds a whole record.
Async<Stream::Read> Stream::fill(Duration timeout) {
  input_.erase(0, std::exchange(consumed_, 0));
  if (input_.empty() && input_.capacity() > kept_buffer_size) input_.shrink_to_fit();
  Attempt attempt{Attempt::Kind::wants_read};
  while (attempt.kind == Attempt::Kind::wants_read || attempt.kind == Attempt::Kind::wants_write) {
    const bool is_ready = co_await await(attempt.kind, read_deadline_, timeout);
    if (!is_ready) co_return std::exchange(has_timed_out_, false) ? Read::timed_out : Read::failed;
    attempt = try_read();
  }
  if (attempt.kind != Attempt::Kind::done)
    co_return attempt.kind == Attempt::Kind::end ? Read::end : Read::failed;
  input_.append(loop_.scratch_.data(), attempt.bytes);
  co_return Read::data;
}

Async<bool> Stream::write(std::string_view bytes, Duration timeout) {
  while (!bytes.empty()) {
    const Attempt attempt = try_write(bytes);
    if (attempt.kind == Attempt::Kind::end || attempt.kind == Attempt::Kind::failed) co_return false;
    bytes.remove_prefix(attempt.bytes);
    if (attempt.kind == Attempt::Kind::done) continue;
    const bool is_ready = co_await await(attempt.kind, write_deadline_, timeout);
    if (!is_ready) co_return false;
  }
  co_return true;
}

bool Stream::write_at_once(std::string_view bytes) { return try_write(bytes).bytes == bytes.size(); }

// If the TLS alert does not fit into the socket, the other side sees a failure instead of the end.
void Stream::finish_sending() {
  if (!socket_.is_open() || std::exchange(has_finished_sending_, true)) return;
  if (tls_ && SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
  ::shutdown(socket_.native_handle(), SHUT_WR);
}

void Stream::abort() {
  boost::system::error_code ignored;
  socket_.set_option(Socket::linger(true, 0), ignored);
  socket_.close(ignored);
}

Stream::OtherSide Stream::other_side() {
  if (!socket_.is_open()) return OtherSide::gone;
  pollfd polled{socket_.native_handle(), POLLRDHUP};
  ::poll(&polled, 1, 0);
  return other_side_of(polled, has_finished_sending_);
}

bool Stream::is_quiet() {
  pollfd polled{socket_.native_handle(), POLLIN};
  return ::poll(&polled, 1, 0) == 0;
}

void Stream::keep_alive(Duration patience) {
  const int socket = socket_.native_handle();
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
             static_cast<int>(std::min<Duration>(patience, 24h).count()));
}

}  // namespace rehome::edge
