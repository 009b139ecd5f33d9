// A helper process, from the host's side. Nothing that it sends is trusted.
#pragma once

#include "core/host/helper_channel.h"
#include "core/host/helper_output.h"
#include "sdk/internal/os/spawn.h"

namespace rehome {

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
  Result<Value> ask(const Services& services, HelperMessage request, const Streams& streams = {});

 private:
  Result<HelperMessage> await_answer(const Services& services, const Streams& streams);
  Status serve(const Services& services, const HelperMessage& message, const Streams& streams);
  void relay_output(const Services& services);
  Failure lost(Code code, std::string_view how, std::string cause = "");
  // Gives the exit status, the first time.
  std::optional<int> end();

  std::string subject_;
  std::optional<Child> child_;
  Fd process_;
  HelperChannel channel_;
  Fd pipe_;
  HelperOutput output_;
  int64_t bytes_printed_ = 0;
};

}  // namespace rehome
