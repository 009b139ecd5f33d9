// What a host and its helper process say to each other.
//
// The host makes one request at a time: load, fit, start, call, script or stop. Until the helper gives its
// answer, it may log, and ask to read or write the call's streams, to which the host gives answers. The host
// may say cancel at any time.
#pragma once

#include <optional>

#include "core/host/plugin_config.h"
#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/value.h"

namespace rehome {

// Both refuse a value that is nested more than 64 deep, or has more than 100,000 parts.
Result<std::string> pack(const Value& value);
Result<Value> unpack(std::string_view bytes);

// The helper's one argument. It changes with the messages, as an upgrade may leave an older agent running.
constexpr const char* helper_protocol = "--protocol=1";

REHOME_ENUM(HelperVerb, load, fit, start, call, script, stop, cancel, log, read, write, answer)

struct HelperMessage {
  HelperVerb verb = HelperVerb::answer;
  Value body;
  Duration time_left = 0ms;  // Of a request.
  bool has_input = false;
  bool has_output = false;
  std::string name;  // A call's hook.
  Level level = Level::info;
  Outcome outcome = Outcome::ok;  // Of an answer, as are the rest.
  Code code = Code::other;
  std::string reason;
  std::string cause;
  int64_t retry_after_ms = 0;
  REHOME_FIELDS(verb, body, time_left, has_input, has_output, name, level, outcome, code, reason, cause,
                retry_after_ms)

  static HelperMessage answer(Result<Value> result);
  Result<Value> result() const;
};

struct ScriptRequest {
  std::vector<std::string> command;
  std::string input;
  int64_t output_limit = 0;
  REHOME_FIELDS(command, input, output_limit)
};

struct ScriptAnswer {
  int64_t exit_status = 0;
  std::string output;
  std::string errors;
  REHOME_FIELDS(exit_status, output, errors)
};

// Messages of at most 4 MiB over a socket. Nothing here waits: poll `fd` for `events`.
class HelperChannel {
 public:
  explicit HelperChannel(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  short events() const;
  bool has_unsent() const { return !unsent_.empty(); }

  // Fails when the message is too large.
  Status queue(const HelperMessage& message);
  // Sends what the socket takes. What the other side is no longer there to take is dropped.
  void flush();
  // Nothing until a whole message is there. Code::not_found when the other side has gone.
  Result<std::optional<HelperMessage>> receive();
  int64_t bytes_received() const { return bytes_received_; }

 private:
  Result<bool> fill_to(size_t size);

  Fd socket_;
  std::string unsent_;
  std::string received_;
  int64_t bytes_received_ = 0;
};

}  // namespace rehome
