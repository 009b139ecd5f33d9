// The console: the move verbs over HTTP or HTTPS, for operators.
#pragma once

#include <functional>
#include <memory>

#include "core/moves/desk.h"
#include "core/wiring/wiring.h"

namespace rehome {

// Makes the desk for one request.
using OpenDesk = std::function<std::unique_ptr<Desk>(Task& task, const std::string& operator_name)>;
std::unique_ptr<Desk> open_local_desk(Task& task, const std::string& operator_name);

// Serves, on threads of its own, for as long as it exists.
class ConsoleServer {
 public:
  // Binds as the wiring's config says. The wiring must outlive the server.
  static Result<ConsoleServer> start(Wiring& wiring, OpenDesk open_desk = open_local_desk);

  ConsoleServer(ConsoleServer&& other) noexcept;
  // Requests that are being worked on get two seconds to finish, and are then cancelled.
  ~ConsoleServer();

  // As "http://127.0.0.1:7070", with the port that was chosen for a 0.
  std::string url() const;
  // Whether tokens cross a network in clear.
  bool is_exposed_without_tls() const;

 private:
  class Listener;
  explicit ConsoleServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace rehome
