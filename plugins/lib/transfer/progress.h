// Reports the progress of bulk work to the `progress` hook. The roles begin an activity, and the replica and
// the archive count its bytes. The hook only serves the status view, so its errors are ignored.
#pragma once

#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Names the work that follows, and how many bytes it has in total.
inline void begin_activity(Context& context, const HostName& host, const char* activity, int64_t total) {
  static_cast<void>(context.call_if_wired(hooks::progress, {host, 0, activity, total}));
}

// Adds bytes to the host's current activity. It calls the hook every 4 MiB, and once more when it is
// destroyed. With an empty host name it reports nothing. It is not thread-safe.
class ProgressMeter {
 public:
  ProgressMeter(Context& context, HostName host) : context_(context), host_(std::move(host)) {}
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter() { flush(); }

  void advance(int64_t bytes) {
    unreported_ += bytes;
    if (unreported_ >= step) flush();
  }

 private:
  static constexpr int64_t step = int64_t{4} << 20U;

  void flush() {
    if (unreported_ > 0 && !host_.str().empty())
      static_cast<void>(context_.call_if_wired(hooks::progress, {host_, std::exchange(unreported_, 0)}));
  }

  Context& context_;
  HostName host_;
  int64_t unreported_ = 0;
};

}  // namespace rehome
