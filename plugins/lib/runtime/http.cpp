#include "plugins/lib/runtime/http.h"

#include <Poco/Exception.h>
#include <Poco/Net/HTTPRequest.h>
#include <Poco/Net/HTTPResponse.h>
#include <Poco/Net/StreamSocket.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <sstream>
#include "plugins/lib/runtime/listening.h"

namespace rehome::runtime {
namespace {

namespace net = Poco::Net;

constexpr int give_up_interval_ms = 10;
constexpr size_t head_limit = size_t{256} << 10U;
constexpr std::string_view last_chunk = "\r\n0\r\n\r\n";

// Poco's own session blocks in its reads, where neither a cancellation nor the app's exit would be seen.
class Connection {
 public:
  explicit Connection(const GiveUp& give_up) : give_up_(give_up) {}

  Status open(int64_t port) {
    const Failure refused = waiting(Code::unavailable, "port {} of 127.0.0.1 accepts no connection", port);
    try {
      socket_.connectNB(net::SocketAddress("127.0.0.1", static_cast<uint16_t>(port)));
      if (await(POLLOUT, give_up_) && socket_.impl()->socketError() == 0) return {};
      return refused;
    } catch (const Poco::Exception& error) {
      return caused_by(refused, error.displayText());
    }
  }

  // Tells the peer that no request will come, which makes nearly every server close the connection.
  bool is_accepted() {
    const int64_t own_port = local_port_of(socket_.impl()->sockfd());
    ::shutdown(socket_.impl()->sockfd(), SHUT_WR);
    return await(POLLIN, give_up_) || !awaits_accept(own_port).value_or(false);
  }

  // The three of these throw what Poco does.

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      if (!await(POLLOUT, give_up_)) throw Poco::TimeoutException();
      const int sent = socket_.sendBytes(bytes.data(), static_cast<int>(bytes.size()), MSG_NOSIGNAL);
      bytes.remove_prefix(static_cast<size_t>(std::max(sent, 0)));
    }
  }

  void read_head(net::HTTPResponse& response) {
    // CGI scripts often end their lines with LF alone.
    const auto blank_line = [&] { return std::min(unread_.find("\n\r\n"), unread_.find("\n\n")); };
    while (blank_line() == std::string::npos) {
      if (unread_.size() > head_limit || !receive(give_up_)) throw Poco::IOException("no complete response");
    }
    const size_t size = unread_.find('\n', blank_line() + 1) + 1;
    std::istringstream head(unread_.substr(0, size));
    unread_.erase(0, size);
    response.clear();
    response.read(head);
  }

  void skip_body(const net::HTTPResponse& response, Duration patience) {
    if (response.getStatus() == net::HTTPResponse::HTTP_NO_CONTENT) return;
    const Deadline deadline(patience);
    const GiveUp give_up = [&] { return deadline.passed() || give_up_(); };
    int64_t skipped = 0;
    do {
      if (response.hasContentLength() && skipped + std::ssize(unread_) >= response.getContentLength64())
        return;
      if (response.getChunkedTransferEncoding() &&
          (unread_.ends_with(last_chunk) || unread_ == last_chunk.substr(2))) {
        return;
      }
      const size_t done = unread_.size() - std::min(unread_.size(), last_chunk.size());
      unread_.erase(0, done);
      skipped += static_cast<int64_t>(done);
    } while (!give_up() && receive(give_up));
  }

 private:
  bool await(short event, const GiveUp& give_up) const {
    pollfd watched{socket_.impl()->sockfd(), event};
    while (::poll(&watched, 1, give_up_interval_ms) <= 0) {
      if (give_up()) return false;
    }
    return true;
  }

  bool receive(const GiveUp& give_up) {
    std::array<char, 16384> chunk{};
    if (!await(POLLIN, give_up)) return false;
    const int got = socket_.receiveBytes(chunk.data(), static_cast<int>(chunk.size()));
    unread_.append(chunk.data(), static_cast<size_t>(std::max(got, 0)));
    return got != 0;
  }

  const GiveUp& give_up_;
  net::StreamSocket socket_;
  std::string unread_;
};

// Escapes what cannot stand in a request line, and leaves alone what is escaped already.
std::string request_target(std::string_view path) {
  std::string target = path.starts_with('/') ? "" : "/";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    target += byte > ' ' && byte <= '~' ? std::string(1, c) : text("%{:02X}", byte);
  }
  return target;
}

std::string bytes_of(const HttpRequest& request) {
  net::HTTPRequest message(request.method, request_target(request.path), net::HTTPMessage::HTTP_1_1);
  for (const auto& [name, value] : request.headers) message.set(name, value);
  message.set("User-Agent", "rehome");
  message.set("Connection", "close");
  if (request.method == net::HTTPRequest::HTTP_POST) message.setContentLength(0);
  std::ostringstream bytes;
  message.write(bytes);
  return bytes.str();
}

}  // namespace

Status try_connection(int64_t port, const GiveUp& give_up) { return Connection(give_up).open(port); }

Status try_being_accepted(int64_t port, const GiveUp& give_up) {
  Connection connection(give_up);
  TRY(connection.open(port));
  if (connection.is_accepted()) return {};
  return waiting(Code::unavailable, "the app listens on port {}, but takes no connection from its queue",
                 port);
}

Result<int> send_request(const HttpRequest& request, const GiveUp& give_up) {
  Connection connection(give_up);
  TRY(connection.open(request.port));
  std::optional<int> status;
  try {
    connection.send(bytes_of(request));
    net::HTTPResponse response;
    do {
      connection.read_head(response);
    } while (response.getStatus() < net::HTTPResponse::HTTP_OK && !give_up());
    status = response.getStatus();
    connection.skip_body(response, request.body_patience);
  } catch (const Poco::Exception& error) {
    if (!status) {
      return caused_by(failure(Code::unavailable, "port {} gave no HTTP response", request.port),
                       error.displayText());
    }
  }
  return *status;
}

}  // namespace rehome::runtime
