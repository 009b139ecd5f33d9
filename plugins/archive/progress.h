// Telling the progress hook of bytes done.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/seams.h"

namespace rehome::archiving {

class Progress {
 public:
  // Without a host it tells nobody.
  Progress(Context& context, HostName host) : context_(context), host_(std::move(host)) {}

  // Waits when the work is cancelled.
  Status advance(int64_t bytes) {
    constexpr int64_t step = int64_t{4} << 20U;
    untold_ += bytes;
    if (untold_ >= step) tell();
    return context_.carry_on();
  }

  // Progress is for display, so trouble with it is no reason to give the work up.
  void tell() {
    const int64_t bytes = std::exchange(untold_, 0);
    if (bytes == 0 || host_.str().empty()) return;
    const Status told = context_.call_if_wired(hooks::progress, {host_, bytes});
    if (!told) context_.log(Level::debug, told.error().str());
  }

 private:
  Context& context_;
  HostName host_;
  int64_t untold_ = 0;
};

}  // namespace rehome::archiving
