// How the plugin and a new supervisor talk, over a socket that is the supervisor's standard input.
//
//   plugin: Order
//   supervisor: Reply, from the process that is to become the app
//   plugin, once it has recorded that process on disk: Go
//   supervisor: nothing, as the exec closes the socket; or a Reply with an error
//
// If the socket closes before Go, nothing runs. So there is never an app that the disk does not name.
#pragma once

#include "plugins/runtimes/runtime-process/process_tree.h"
#include "sdk/internal/env/env_file.h"

namespace rehome::runtime {

// An upgrade replaces the supervisor's file under an agent that is still running.
constexpr int64_t channel_version = 1;

struct LaunchRequest {
  int64_t version = 0;
  std::vector<std::string> arguments;
  Variables environment;
  Path directory;
  std::string user;
  Path log;
  Duration stop_timeout{};
  int64_t mark = 0;
  REHOME_FIELDS(version, arguments, environment, directory, user, log, stop_timeout, mark)
};

struct LaunchReply {
  ProcessId supervisor;
  ProcessId main;
  Outcome outcome = Outcome::ok;
  Code code = Code::other;
  std::string reason;
  std::string cause;
  REHOME_FIELDS(supervisor, main, outcome, code, reason, cause)
};

using LaunchGoAhead = Nothing;

// One JSON line for each message. The two sides take turns.
class SupervisorChannel {
 public:
  explicit SupervisorChannel(Fd socket) : socket_(std::move(socket)) {}

  template <class Message>
  Status send(const Message& message) const {
    return send_value(encode(message));
  }
  // Nothing once the other side has closed.
  template <class Message>
  Result<std::optional<Message>> receive() const {
    const std::optional<Value> value = TRY(receive_value());
    if (!value) return std::nullopt;
    return TRY(decode<Message>(*value));
  }
  void close() { socket_ = Fd(); }

 private:
  Status send_value(const Value& value) const;
  Result<std::optional<Value>> receive_value() const;
  Fd socket_;
};

}  // namespace rehome::runtime
