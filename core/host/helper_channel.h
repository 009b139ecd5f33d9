// The protocol between rehome (the host) and a helper process, which runs an isolated plugin or a script.
// HelperProcess is the host's end, and helper/main.cpp is the helper's.
//
// The host makes one request at a time: load, fit (check the config), start, call, script or stop. Until the
// helper answers, it may send log lines, and ask to read or write the call's streams. The host answers each
// read and write, and may send cancel at any time.
#pragma once

#include <optional>

#include "core/host/plugin_config.h"
#include "sdk/cpp/base/codec.h"

namespace rehome {

// These convert a value to bytes and back, for two processes on one machine. Unlike JSON, the encoding keeps
// every value exactly. Decoding takes time and memory in proportion to the input, whoever wrote it. Both
// refuse a value that is nested more than 64 deep or has more than 100,000 parts.
Result<std::string> pack(const Value& value);
Result<Value> unpack(std::string_view bytes);

// The helper's only argument. Change it whenever the messages change: after an upgrade, an older agent may
// still be running and launch the new helper.
constexpr const char* helper_protocol = "--protocol=1";

REHOME_ENUM(HelperVerb, load, fit, start, call, script, stop, cancel, log, read, write, answer)

// A message in either direction. Which fields matter depends on the verb.
struct HelperMessage {
  HelperVerb verb = HelperVerb::answer;
  Value body;
  Duration time_left = 0ms;  // The time that the helper has for a request.
  bool has_input = false;
  bool has_output = false;
  std::string name;               // The hook, in a call.
  Level level = Level::info;      // The level of a log line.
  Outcome outcome = Outcome::ok;  // This and the following fields are the Error of an answer.
  Code code = Code::other;
  std::string reason;
  std::string cause;
  int64_t retry_after_ms = 0;
  REHOME_FIELDS(verb, body, time_left, has_input, has_output, name, level, outcome, code, reason, cause,
                retry_after_ms)

  // These convert a result to an answer message and back.
  static HelperMessage answer(Result<Value> result);
  Result<Value> result() const;
};

// The body of a `script` request. `input` goes to the script's standard input.
struct ScriptRequest {
  std::vector<std::string> command;
  std::string input;
  int64_t output_limit = 0;
  REHOME_FIELDS(command, input, output_limit)
};

// The body of the answer to a ScriptRequest, with the script's standard output and standard error.
struct ScriptAnswer {
  int64_t exit_status = 0;
  std::string output;
  std::string errors;
  REHOME_FIELDS(exit_status, output, errors)
};

// Sends and receives messages of at most 4 MiB over a stream socket. No method blocks: poll fd() for
// events(). Not thread-safe.
class HelperChannel {
 public:
  explicit HelperChannel(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  short events() const;
  bool has_unsent() const { return !unsent_.empty(); }

  // Adds a message to the send buffer. Fails if the message is too large.
  Status queue(const HelperMessage& message);
  // Sends as much of the buffer as the socket accepts. If the other process has gone, the buffer is dropped.
  void flush();
  // Returns the next message, or nothing until all of it has arrived. Fails with Code::not_found if the other
  // process has gone, and with another code if the message is malformed.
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
