// The handshake between runtime-process and a new app-supervisor, over a socket that is the supervisor's
// standard input:
//
//   1. The plugin sends a LaunchRequest.
//   2. The process that is to become the app sends a LaunchReply with its id.
//   3. The plugin records that process on disk, and sends LaunchGoAhead.
//   4. The exec closes the socket. If it fails, a LaunchReply carries the error.
//
// If the socket closes before step 3, the app is not started. So no app ever runs that is not recorded on
// disk.
#pragma once

#include "plugins/lib/runtime/process_tree.h"
#include "sdk/internal/env/env_file.h"

namespace rehome::runtime {

// The supervisor refuses any other version. An upgrade replaces its executable while the old agent is still
// running.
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
  int64_t umask = 022;
  Path control_group;  // The cgroup that the app joins, or empty.
  REHOME_FIELDS(version, arguments, environment, directory, user, log, stop_timeout, mark, umask,
                control_group)
};

// When the app exits by itself, its supervisor writes how to this file, as one line that begins with
// `exit_note_prefix`.
inline Path exit_note_beside(const Path& log) { return log.parent_path() / "last-exit"; }
inline std::string exit_note_prefix(const ProcessId& main) { return text("{}: ", main.pid); }

// Holds either the two process ids, or the fields of an Error.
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

// Sends each message as one line of JSON. The two sides must take turns, and the calls block.
class SupervisorChannel {
 public:
  explicit SupervisorChannel(Fd socket) : socket_(std::move(socket)) {}

  template <class Message>
  Status send(const Message& message) const {
    return send_value(encode(message));
  }
  // Returns nothing once the other side has closed the socket.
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
