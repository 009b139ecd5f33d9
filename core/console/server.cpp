#include "core/console/server.h"

#include <Poco/Net/Context.h>
#include <Poco/Net/NetSSL.h>
#include <Poco/Net/SecureStreamSocket.h>
#include <Poco/Net/ServerSocket.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/console/connections.h"
#include "core/console/exchange.h"
#include "core/console/tokens.h"
#include "core/moves/local_desk.h"
#include "sdk/support/encoding.h"

namespace rehome {
namespace {

namespace net = Poco::Net;
using console::Connection;
using console::Exchange;
using console::Reply;
using console::RequestHead;

constexpr Duration tick = 100ms;
constexpr Duration shutdown_grace = 2s;
constexpr int backlog = 512;

// Null without TLS.
Result<net::Context::Ptr> tls_for(const ConsoleSettings& settings) {
  if (settings.certificate_file.empty()) return net::Context::Ptr();
  net::Context::Params params;
  params.certificateFile = settings.certificate_file;
  params.privateKeyFile = settings.private_key_file;
  params.verificationMode = net::Context::VERIFY_NONE;
  params.cipherList = "ECDHE+AESGCM:ECDHE+CHACHA20";
  params.dhUse2048Bits = true;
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

Result<net::ServerSocket> listen_as(const ConsoleSettings& settings) {
  try {
    net::ServerSocket socket;
    // No SO_REUSEPORT: a second console must fail, and not share the port.
    socket.bind(net::SocketAddress(settings.address, static_cast<uint16_t>(settings.port)), true, false);
    socket.listen(backlog);
    socket.setBlocking(false);
    return socket;
  } catch (const Poco::Exception& error) {
    return caused_by(failure(Code::unavailable, "cannot listen on port {} of {}; change console.listen",
                             settings.port, settings.address),
                     error.displayText());
  }
}

}  // namespace

class ConsoleServer::Listener {
 public:
  Listener(Wiring& wiring, OpenDesk open_desk, Key key, net::Context::Ptr tls,
           const net::ServerSocket& socket)
      : wiring_(wiring),
        open_desk_(std::move(open_desk)),
        key_(std::move(key)),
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

 private:
  Duration patience() const { return wiring_.config().console.request_timeout; }

  void run(const std::stop_token& stop) {
    console::Connections connections;
    while (!stop.stop_requested()) {
      pollfd knocking{.fd = socket_.impl()->sockfd(), .events = POLLIN};
      const bool knocked = ::poll(&knocking, 1, tick.count()) > 0 && knocking.revents == POLLIN;
      connections.cut_off_overdue();
      if (knocked && connections.make_room()) accept_into(connections, stop);
    }
    connections.drain(shutdown_grace);
    cancel_.request_stop();
  }

  void accept_into(console::Connections& connections, const std::stop_token& stop) {
    try {
      // Poco counts its own references where TSan cannot see them.
      const auto client = std::make_shared<net::StreamSocket>(socket_.acceptConnection());
      Fd own(::fcntl(client->impl()->sockfd(), F_DUPFD_CLOEXEC, 0));
      if (!own) throw Poco::SystemException("no descriptor is left");
      connections.add(std::move(own), patience(), [this, client](Connection& each) { serve(each, *client); });
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      wiring_.log().write(Level::warning, text("the console cannot take a connection: {}", error.what()));
      std::this_thread::sleep_for(tick);
    }
  }

  void serve(Connection& connection, net::StreamSocket socket) {
    try {
      socket.setNoDelay(true);
      if (has_tls()) socket = net::SecureStreamSocket::attach(socket, tls_);
      Exchange exchange(socket);
      const RequestHead head = exchange.read_head();
      const Reply reply = reply_to(head, exchange, connection);
      connection.await_client(patience());
      exchange.send(head, reply);
      // Before Poco ends a TLS session, which it does by refusing all further input.
      if (exchange.is_cut_short()) connection.close_gently();
    } catch (const Poco::Exception& error) {
      wiring_.log().write(Level::debug, text("a connection ended early: {}", error.displayText()));
    } catch (const std::exception& error) {
      wiring_.log().write(Level::error, text("a request failed: {}", error.what()));
    }
  }

  // Nothing about the request but its token is looked at until that has proved to be an operator's.
  Reply reply_to(const RequestHead& head, Exchange& exchange, Connection& connection) {
    Task task(wiring_, cancel_.get_token());
    const Duration for_the_body = connection.begin_work();
    const Result<std::optional<TokenName>> name = Tokens(task, key_).operator_with(head.token);
    if (!name) return logged("a token", head, console::reply_of(name.error()));
    if (!*name) return console::no_such_route();

    connection.await_client(for_the_body);
    const tl::expected<std::string, Reply> body = exchange.read_body(head);
    if (!body) return body.error();
    connection.begin_work();
    const std::unique_ptr<Desk> desk = open_desk_(task, (*name)->str());
    return logged((*name)->str(), head, console::answer(*desk, head.method, head.target, *body));
  }

  Reply logged(std::string_view who, const RequestHead& head, Reply reply) {
    const Level usual = head.method == "GET" ? Level::debug : Level::info;
    const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
    const std::string line = text("{}: {} {}: {} {} {}", who, head.method, path, reply.status,
                                  reply.body["error"].as_string(), reply.cause);
    wiring_.log().write(reply.status >= 500 ? Level::warning : usual, escape_controls(trim(line)));
    return reply;
  }

  Wiring& wiring_;
  OpenDesk open_desk_;
  Key key_;
  net::Context::Ptr tls_;
  net::ServerSocket socket_;
  net::SocketAddress address_;
  std::stop_source cancel_;
  std::jthread thread_;
};

std::unique_ptr<Desk> open_local_desk(Task& task, const std::string& operator_name) {
  return std::make_unique<LocalDesk>(task, operator_name);
}

Result<ConsoleServer> ConsoleServer::start(Wiring& wiring, OpenDesk open_desk) {
  Key key = TRY(Key::load(wiring.config().box.key_file));
  const net::Context::Ptr tls = TRY(tls_for(wiring.config().console));
  const net::ServerSocket socket = TRY(listen_as(wiring.config().console));
  return ConsoleServer(std::make_unique<Listener>(wiring, std::move(open_desk), std::move(key), tls, socket));
}

ConsoleServer::ConsoleServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}
ConsoleServer::ConsoleServer(ConsoleServer&& other) noexcept = default;
ConsoleServer::~ConsoleServer() = default;

std::string ConsoleServer::url() const {
  return text("{}://{}", listener_->has_tls() ? "https" : "http", listener_->address().toString());
}

bool ConsoleServer::is_exposed_without_tls() const {
  return !listener_->has_tls() && !listener_->address().host().isLoopback();
}

}  // namespace rehome
