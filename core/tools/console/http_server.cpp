#include "core/tools/console/http_server.h"

#include <Poco/Net/Context.h>
#include <Poco/Net/NetSSL.h>
#include <Poco/Net/SecureStreamSocket.h>
#include <Poco/Net/ServerSocket.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace rehome {
namespace {

namespace net = Poco::Net;
using console::Connection;
using console::Exchange;
using console::Reply;
using console::RequestHead;

constexpr Duration tick = 100ms;
constexpr Duration shutdown_grace = 2s;
constexpr Duration longest_poll_gap = 1min;
constexpr int backlog = 512;

// Debian's Poco defaults to a group that OpenSSL refuses. The tarball's is newer, and has no such switch.
void use_long_dh_group(auto& params) {
  if constexpr (requires { params.dhUse2048Bits; }) params.dhUse2048Bits = true;
}

// Returns null if the settings have no certificate.
Result<net::Context::Ptr> tls_for(const ConsoleSettings& settings) {
  if (settings.certificate_file.empty()) return net::Context::Ptr();
  net::Context::Params params;
  params.certificateFile = settings.certificate_file;
  params.privateKeyFile = settings.private_key_file;
  params.verificationMode = net::Context::VERIFY_NONE;
  params.cipherList = "ECDHE+AESGCM:ECDHE+CHACHA20";
  use_long_dh_group(params);
  try {
    net::Context::Ptr tls = new net::Context(net::Context::TLS_SERVER_USE, params);
    tls->requireMinimumProtocol(net::Context::PROTO_TLSV1_2);
    if (SSL_CTX_check_private_key(tls->sslContext()) != 1) throw Poco::DataException("they do not match");
    return tls;
  } catch (const Poco::Exception& error) {
    return caused_by(failure(Code::invalid, "console.tls cannot use the certificate {} with the key {}",
                             settings.certificate_file, settings.private_key_file),
                     error.displayText());
  }
}

Result<net::ServerSocket> listen_as(const ConsoleSettings& settings, const char* section) {
  try {
    net::ServerSocket socket;
    // No SO_REUSEPORT: a second console must fail, and not share the port.
    socket.bind(net::SocketAddress(settings.address, static_cast<uint16_t>(settings.port)), true, false);
    socket.listen(backlog);
    socket.setBlocking(false);
    return socket;
  } catch (const Poco::Exception& error) {
    return caused_by(failure(Code::unavailable, "cannot listen on port {} of {}; change {}.listen",
                             settings.port, settings.address, section),
                     error.displayText());
  }
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(Duration timeout, Handler handle, LogLine log_line, net::Context::Ptr tls,
           const net::ServerSocket& socket)
      : timeout_(timeout),
        handle_(std::move(handle)),
        log_line_(std::move(log_line)),
        tls_(std::move(tls)),
        socket_(socket),
        address_(socket.address()),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  // Shutting the socket down wakes the thread.
  ~Listener() {
    thread_.request_stop();
    ::shutdown(socket_.impl()->sockfd(), SHUT_RDWR);
  }

  bool has_tls() const { return !tls_.isNull(); }
  const net::SocketAddress& address() const { return address_; }
  bool is_responsive() const { return age_.elapsed() - last_poll_.load() < longest_poll_gap; }

 private:
  void run(const std::stop_token& stop) {
    console::Connections connections;
    while (!stop.stop_requested()) {
      pollfd listening{.fd = socket_.impl()->sockfd(), .events = POLLIN};
      const bool has_client = ::poll(&listening, 1, tick.count()) > 0 && listening.revents == POLLIN;
      last_poll_ = age_.elapsed();
      connections.disconnect_overdue();
      if (has_client && connections.make_room()) accept_into(connections, stop);
    }
    connections.drain(shutdown_grace);
    cancel_.request_stop();
  }

  void accept_into(console::Connections& connections, const std::stop_token& stop) {
    try {
      // Use a shared_ptr, because TSan cannot see Poco's own reference counting.
      const auto client = std::make_shared<net::StreamSocket>(socket_.acceptConnection());
      Fd own(::fcntl(client->impl()->sockfd(), F_DUPFD_CLOEXEC, 0));
      if (!own) throw Poco::SystemException("no descriptor is left");
      connections.add(std::move(own), timeout_, [this, client](Connection& each) { serve(each, *client); });
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      log_line_(Level::warning, text("a connection cannot be taken: {}", error.what()));
      std::this_thread::sleep_for(tick);
    }
  }

  void serve(Connection& connection, net::StreamSocket socket) {
    try {
      socket.setNoDelay(true);
      if (has_tls()) socket = net::SecureStreamSocket::attach(socket, tls_);
      Exchange exchange(socket);
      const RequestHead head = exchange.read_head();
      const Reply reply = handle_(head, exchange, connection, cancel_.get_token());
      connection.await_client(timeout_);
      exchange.send(head, reply);
      // Drain the input now. Once Poco closes a TLS session, it refuses all further input.
      if (exchange.has_unread_input()) connection.linger_and_close();
    } catch (const Poco::Exception& error) {
      log_line_(Level::debug, text("a connection ended early: {}", error.displayText()));
    } catch (const std::exception& error) {
      log_line_(Level::error, text("a request failed: {}", error.what()));
    }
  }

  Duration timeout_;
  Handler handle_;
  LogLine log_line_;
  net::Context::Ptr tls_;
  net::ServerSocket socket_;
  net::SocketAddress address_;
  std::stop_source cancel_;
  Stopwatch age_;
  std::atomic<Duration> last_poll_ = 0ms;
  std::jthread thread_;
};

Result<HttpServer> HttpServer::start(const ConsoleSettings& settings, const char* section, Handler handle,
                                     LogLine log_line) {
  const net::Context::Ptr tls = TRY(tls_for(settings));
  const net::ServerSocket socket = TRY(listen_as(settings, section));
  return HttpServer(std::make_unique<Listener>(settings.request_timeout, std::move(handle),
                                               std::move(log_line), tls, socket));
}

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}
HttpServer::HttpServer(HttpServer&& other) noexcept = default;
HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  return text("{}://{}", listener_->has_tls() ? "https" : "http", listener_->address().toString());
}

bool HttpServer::is_responsive() const { return listener_->is_responsive(); }

bool HttpServer::is_exposed_without_tls() const {
  return !listener_->has_tls() && !listener_->address().host().isLoopback();
}

}  // namespace rehome
