// Feeding the `progress` hook. It only serves a display, so its failure stops nothing.
#pragma once

#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Says what the coming bytes are for.
inline void begin_activity(Context& context, const HostName& host, const char* activity, int64_t total) {
  static_cast<void>(context.call_if_wired(hooks::progress, {host, 0, activity, total}));
}

// Tells of bytes handled, a few MiB at a time and the rest at its end. Without a host it tells nobody.
class ProgressMeter {
 public:
  ProgressMeter(Context& context, HostName host) : context_(context), host_(std::move(host)) {}
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter() { tell(); }

  void advance(int64_t bytes) {
    untold_ += bytes;
    if (untold_ >= step) tell();
  }

 private:
  static constexpr int64_t step = int64_t{4} << 20U;

  void tell() {
    if (untold_ > 0 && !host_.str().empty())
      static_cast<void>(context_.call_if_wired(hooks::progress, {host_, std::exchange(untold_, 0)}));
  }

  Context& context_;
  HostName host_;
  int64_t untold_ = 0;
};

inline void read_ahead(Context& context, std::vector<ObjectAddress> objects) {
  static_cast<void>(context.call_if_wired(hooks::read_ahead, {std::move(objects)}));
}

}  // namespace rehome
