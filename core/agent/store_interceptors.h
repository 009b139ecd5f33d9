// Keeps all the rounds that a box sends or fetches beside a serving app to `moves.bandwidth`.
#pragma once

#include <chrono>
#include <mutex>
#include <set>

#include <future>
#include <map>
#include "core/agent/current_wiring.h"
#include "core/host/task.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// A segment travels at full speed, and its caller then waits out the time that it should have taken. So no
// request's own deadline depends on the limit. A reload changes the limit for rounds that are under way.
class Throttle final : public Interceptor {
 public:
  explicit Throttle(const CurrentWiring& current_wiring) : wiring_(current_wiring) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;
  // For a host whose app is being stopped, and so may wait for a round that began beside it.
  void set_exempt(const HostName& host, bool is_exempt);

 private:
  using Clock = std::chrono::steady_clock;

  int64_t limit_for(const std::string& host);
  void wait_for_bandwidth(const Task& caller, const std::string& host, int64_t bytes,
                          Clock::time_point began);

  const CurrentWiring& wiring_;
  std::mutex mutex_;
  std::set<std::string> exempt_;
  Clock::time_point busy_until_;
  int64_t last_limit_ = 0;  // The limit.
};

// A read of an announced object gets what the store had after the announcement, unless the pass has written
// the object since. A fetch that went wrong counts for nothing, and the read is then made as usual.
class ReadAhead final : public Interceptor {
 public:
  explicit ReadAhead(const Task& pass) : fetching_(pass, Task::no_deadline) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;

 private:
  using Address = std::pair<std::string, std::string>;
  using Fetch = std::shared_future<Result<std::optional<StoredBytes>>>;

  void begin(const ObjectAddress& address);
  std::optional<Fetch> find(const Address& address, bool forget);

  Task fetching_;
  std::mutex mutex_;
  // Last, because its destruction waits for the fetches.
  std::map<Address, Fetch> fetches_;
};

}  // namespace rehome
