// The two interceptors that RoleRunner puts between a role and the store. While the app serves, Throttle
// slows the transfer of data down, and it does so for standby copies too. From the stop on, ReadAhead speeds
// the reads up.
#pragma once

#include <chrono>
#include <future>
#include <map>
#include <set>

#include "core/agent/current_wiring.h"
#include "core/host/task.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// Limits the rounds that this box sends or fetches beside a serving app to `moves.bandwidth` in total. Any
// thread may use it.
//
// A segment travels at full speed, and its caller then sleeps for the rest of the time that it should have
// taken. So no request's own timeout depends on the limit. A reload also changes the limit for rounds that
// are under way.
class Throttle final : public Interceptor {
 public:
  explicit Throttle(const CurrentWiring& current_wiring) : wiring_(current_wiring) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;
  // Lifts or restores the limit for one host. Once its app is being stopped, clients may be waiting for a
  // round that began while the app served.
  void set_exempt(const HostName& host, bool is_exempt);

 private:
  using Clock = std::chrono::steady_clock;

  // In bytes per second. Zero means no limit.
  int64_t limit_for(const std::string& host);
  void wait_for_bandwidth(const Task& caller, const std::string& host, int64_t bytes,
                          Clock::time_point began);

  const CurrentWiring& wiring_;
  Mutex mutex_;
  std::set<std::string> exempt_ GUARDED_BY(mutex_);
  Clock::time_point busy_until_ GUARDED_BY(mutex_);  // When all bytes so far would have passed at the limit.
  int64_t last_limit_ GUARDED_BY(mutex_) = 0;
};

// Serves the `read_ahead` hook for one pass of a role. It fetches the objects that the role announces in
// parallel, and answers the role's later reads from memory. Any thread may use it.
//
// A read of an announced object gets what the store had at some time after the announcement, unless the pass
// has written the object since. If the fetch failed, the read goes to the store as usual.
class ReadAhead final : public Interceptor {
 public:
  // The fetches are cancelled with `pass`. Construct this before `pass` is given an interceptor.
  explicit ReadAhead(const Task& pass) : fetching_(pass, Task::no_deadline) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;

 private:
  using Address = std::pair<std::string, std::string>;  // The store and the key.
  using Fetch = std::shared_future<Result<std::optional<StoredBytes>>>;

  void begin(const ObjectAddress& address);
  std::optional<Fetch> find(const Address& address, bool forget);

  Task fetching_;
  Mutex mutex_;
  // This is the last member, because its destructor waits for the fetches.
  std::map<Address, Fetch> fetches_ GUARDED_BY(mutex_);
};

}  // namespace rehome
