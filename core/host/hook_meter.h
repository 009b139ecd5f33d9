// What this process has asked of its hooks.
#pragma once

#include "core/host/exposition.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Any thread may use it.
class HookMeter {
 public:
  void note_call(const CataloguedHook& hook, std::chrono::microseconds took, Outcome outcome);
  // The same streams, which it borrows, with their bytes counted as those of rounds.
  Streams counting(const Streams& streams);

  void expose(Exposition& metrics) const;

 private:
  struct Calls {
    Histogram durations;
    std::array<std::atomic<int64_t>, 4> outcomes{};
  };

  std::vector<Calls> calls_{catalogue().size()};
  std::atomic<int64_t> sent_ = 0;
  std::atomic<int64_t> received_ = 0;
};

}  // namespace rehome
