// An HTTP or HTTPS server, for the console and for an agent's metrics.
#pragma once

#include <functional>
#include <memory>

#include "core/config/config.h"
#include "core/tools/console/connections.h"
#include "core/tools/console/exchange.h"

namespace rehome {

// Serves, on threads of its own, for as long as it exists.
class HttpServer {
 public:
  // Many threads may call both at once.
  using Handler = std::function<console::Reply(const console::RequestHead&, console::Exchange&,
                                               console::Connection&, const std::stop_token&)>;
  using LogLine = std::function<void(Level, std::string_view)>;

  // `section` is where the config has the settings.
  static Result<HttpServer> start(const ConsoleSettings& settings, const char* section, Handler handle,
                                  LogLine log_line);

  HttpServer(HttpServer&& other) noexcept;
  // Requests that are being worked on get two seconds to finish, and are then cancelled.
  ~HttpServer();

  // As "http://127.0.0.1:7070", with the port that was chosen for a 0.
  std::string url() const;
  // Whether tokens cross a network in clear.
  bool is_exposed_without_tls() const;
  // Whether it has looked for new connections of late.
  bool is_responsive() const;

 private:
  class Listener;
  explicit HttpServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace rehome
