// A helper process, from the host's side. Nothing that it sends is trusted.
#pragma once

#include "core/host/helper_channel.h"
#include "core/host/host_api.h"
#include "sdk/internal/os/spawn.h"

namespace rehome {

// Passes on 200 lines a minute. A line of more than 4 KiB is left out whole, as a cut could split a secret.
class HelperLogRelay {
 public:
  explicit HelperLogRelay(std::string source) : source_(std::move(source)) {}

  void log(const HostServices& services, Level level, std::string_view line);
  // Bytes from its standard output and error.
  void take(const HostServices& services, std::string_view bytes);
  // Logs a last line that has no end.
  void finish(const HostServices& services);

 private:
  std::string source_;
  std::string line_;
  Deadline minute_;
  int lines_ = 0;
};

// One thread at a time may use it, and the first request comes from the thread that launched it. It ends,
// with all that it forked, when this object or this process does.
class HelperProcess {
 public:
  // `subject` begins its errors: "plugin oncall". `library` is a descriptor for it to load, or -1.
  // The helper, and any script that it runs, has `environment` and no other variable.
  static Result<std::unique_ptr<HelperProcess>> launch(const Path& plugin_dir, const std::string& subject,
                                                       const Variables& environment, int library = -1);
  HelperProcess(std::string subject, Child child, Fd process, Fd socket, Fd output);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  ~HelperProcess() { end(); }

  bool is_alive() const;
  // A helper that crashes, floods or outstays the services' time is ended, and the outcome is unknown.
  Result<Value> ask(const HostServices& services, HelperMessage request, const Streams& streams = {});

 private:
  Result<HelperMessage> await_answer(const HostServices& services, const Streams& streams);
  Status serve(const HostServices& services, const HelperMessage& message, const Streams& streams);
  void relay_output(const HostServices& services);
  Failure kill_and_fail(Code code, std::string_view how, std::string cause = "");
  // Gives the exit status, the first time.
  std::optional<int> end();

  std::string subject_;
  std::optional<Child> child_;
  Fd process_;
  HelperChannel channel_;
  Fd pipe_;
  HelperLogRelay output_;
  int64_t bytes_printed_ = 0;
};

}  // namespace rehome
