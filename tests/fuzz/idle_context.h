// A Context for fuzz targets. It never runs out of time, has no hooks, and discards log lines.
#pragma once

#include "sdk/cpp/plugin/context.h"

namespace rehome::fuzzing {

class IdleContext final : public Context {
 public:
  Result<Value> invoke(const char* hook, const Value& /*args*/, const Streams& /*streams*/) override {
    return waiting(Code::not_wired, "{} is off", hook);
  }
  bool is_wired(const HookInfo& /*hook*/) const override { return false; }
  Duration time_left() const override { return 1h; }
  void log(Level /*level*/, std::string_view /*message*/) const override {}
  int stubbed_answers() const override { return 0; }
};

}  // namespace rehome::fuzzing
