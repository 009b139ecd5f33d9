// A small HTTP or HTTPS server. The console runs one, and so does an agent that serves metrics.
#pragma once

#include <functional>
#include <memory>

#include "core/config/config.h"
#include "core/tools/console/connections.h"
#include "core/tools/console/exchange.h"

namespace rehome {

// Serves requests on its own threads, one for each connection, for as long as it exists.
class HttpServer {
 public:
  // Is called once a request's head has been read, and returns the reply. It may read the body from the
  // Exchange. The stop token is set when the server shuts down. Many threads call it at once.
  using Handler = std::function<console::Reply(const console::RequestHead&, console::Exchange&,
                                               console::Connection&, const std::stop_token&)>;
  // Writes a line to the log. Many threads call it at once.
  using LogLine = std::function<void(Level, std::string_view)>;

  // Binds the port and starts serving. Fails if the port or the certificate cannot be used. `section` is the
  // settings' key in the config, for error messages.
  static Result<HttpServer> start(const ConsoleSettings& settings, const char* section, Handler handle,
                                  LogLine log_line);

  HttpServer(HttpServer&& other) noexcept;
  // Gives requests that are in progress two seconds to finish, cancels the rest, and blocks until they have
  // ended.
  ~HttpServer();

  // Returns a URL such as "http://127.0.0.1:7070". If the configured port is 0, it has the one that was
  // chosen.
  std::string url() const;
  // Returns whether it listens beyond loopback without TLS, so that tokens cross a network unencrypted.
  bool is_exposed_without_tls() const;
  // Returns whether the accepting thread has polled for connections within the last minute.
  bool is_responsive() const;

 private:
  class Listener;
  explicit HttpServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace rehome
