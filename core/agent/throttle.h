// Keeps all the rounds that a box sends or fetches beside a serving app to `moves.bandwidth`.
#pragma once

#include <chrono>
#include <mutex>
#include <set>

#include "core/agent/switchboard.h"

namespace rehome {

// A segment travels at full speed, and its caller then waits out the time that it should have taken. So no
// request's own deadline depends on the limit. A reload changes the limit for rounds that are under way.
class Throttle final : public Interceptor {
 public:
  explicit Throttle(const Switchboard& switchboard) : switchboard_(switchboard) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;
  // For a host whose app is being stopped, and so may wait for a round that began beside it.
  void spare(const HostName& host, bool is_spared);

 private:
  using Clock = std::chrono::steady_clock;

  int64_t limit_for(const std::string& host);
  void pay(const Task& caller, const std::string& host, int64_t bytes, Clock::time_point began);

  const Switchboard& switchboard_;
  std::mutex mutex_;
  std::set<std::string> spared_;
  Clock::time_point paid_until_;
  int64_t paid_under_ = 0;  // The limit.
};

}  // namespace rehome
