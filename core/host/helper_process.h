// The host's end of a helper process. IsolatedPlugin keeps one for each isolated plugin, and Wiring launches
// one for each run of a script. Nothing that a helper sends is trusted.
#pragma once

#include "core/host/helper_channel.h"
#include "core/host/host_api.h"
#include "sdk/internal/os/process.h"

namespace rehome {

// Copies a helper's log lines and output to the host's log, at most 200 lines a minute. A line of more than 4
// KiB is left out entirely, because cutting it could leave part of a secret that redaction would miss.
class HelperLogRelay {
 public:
  // `source` is the prefix of each line.
  explicit HelperLogRelay(std::string source) : source_(std::move(source)) {}

  void log(const HostServices& services, Level level, std::string_view line);
  // Takes bytes from the helper's standard output and error, and logs each line that they complete.
  void take(const HostServices& services, std::string_view bytes);
  // Logs a last line that has no newline.
  void finish(const HostServices& services);

 private:
  std::string source_;
  std::string line_;
  Deadline minute_;
  int lines_ = 0;
};

// Owns one helper. The helper and everything that it forked end when this object is destroyed or this process
// dies. One thread at a time may use it, and the first request must come from the thread that launched it.
class HelperProcess {
 public:
  // Starts plugin-helper from `plugin_dir`. `subject` is the prefix of its errors, such as "plugin oncall".
  // `library` is a descriptor of the library to load, or -1. The helper, and any script that it runs, gets
  // `environment` and no other variable.
  static Result<std::unique_ptr<HelperProcess>> launch(const Path& plugin_dir, const std::string& subject,
                                                       const Variables& environment, int library = -1);
  HelperProcess(std::string subject, Child child, Fd process, Fd socket, Fd output);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  ~HelperProcess() { end(); }

  bool is_alive() const;
  // Sends a request and waits for its answer, serving the helper's log lines and streams meanwhile. If the
  // helper crashes, sends a malformed message, floods its output or overruns `services.time_left`, it is
  // killed and the error has Outcome::unknown.
  Result<Value> ask(const HostServices& services, HelperMessage request, const Streams& streams = {});

 private:
  Result<HelperMessage> await_answer(const HostServices& services, const Streams& streams);
  Status serve(const HostServices& services, const HelperMessage& message, const Streams& streams);
  void relay_output(const HostServices& services);
  Failure kill_and_fail(Code code, std::string_view how, std::string cause = "");
  // Ends the helper. Returns its exit status on the first call, and nothing after that.
  std::optional<int> end();

  std::string subject_;
  std::optional<Child> child_;
  Fd process_;  // A pidfd.
  HelperChannel channel_;
  Fd pipe_;  // The helper's standard output and error.
  HelperLogRelay output_;
  int64_t bytes_printed_ = 0;
};

}  // namespace rehome
