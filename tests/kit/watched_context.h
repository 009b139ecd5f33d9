// A Context that wraps another, so that a test can observe, fail or cancel the hook calls of the code under
// test.
#pragma once

#include <atomic>
#include <functional>

#include "sdk/cpp/plugin/context.h"

namespace rehome::testing {

class WatchedContext : public Context {
 public:
  // Runs before each call, on the caller's thread. If it returns an error, the call is not made and fails
  // with that.
  using Watch = std::function<Status(std::string_view hook, const Value& args)>;

  explicit WatchedContext(Context& inner, Watch watch = {}) : inner_(inner), watch_(std::move(watch)) {}

  // Makes time_left() return zero from now on. Any thread may call this.
  void cancel() { cancelled_ = true; }

  Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) override {
    if (watch_) TRY(watch_(hook, args));
    return inner_.invoke(hook, args, streams);
  }
  bool is_wired(const HookInfo& hook) const override { return inner_.is_wired(hook); }
  Duration time_left() const override { return cancelled_ ? 0ms : inner_.time_left(); }
  void log(Level level, std::string_view message) const override { inner_.log(level, message); }
  int stubbed_answers() const override { return inner_.stubbed_answers(); }

 private:
  Context& inner_;
  Watch watch_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace rehome::testing
