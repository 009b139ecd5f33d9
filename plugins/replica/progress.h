// Tells the `progress` hook of bytes handled, a few MiB at a time and the rest at the end.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/seams.h"

namespace rehome::replica {

class Progress {
 public:
  Progress(Context& context, HostName host) : context_(context), host_(std::move(host)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { report(); }

  void advance(size_t bytes) {
    unreported_ += static_cast<int64_t>(bytes);
    if (unreported_ >= step) report();
  }

 private:
  static constexpr int64_t step = int64_t{4} << 20U;

  // It only feeds a display, so its failure stops nothing.
  void report() {
    if (unreported_ > 0)
      (void)context_.call_if_wired(hooks::progress, {host_, std::exchange(unreported_, 0)});
  }

  Context& context_;
  HostName host_;
  int64_t unreported_ = 0;
};

}  // namespace rehome::replica
