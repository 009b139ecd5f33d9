// The core's side of a Context.
#pragma once

#include <atomic>
#include <stop_token>

#include "sdk/cpp/plugin/context.h"

namespace rehome {

class StoreDeadline;
class Task;
class Wiring;

struct HookReply {
  Result<Value> result;
  bool stubbed = false;
};

// Stands between a piece of work, with all the calls that it leads to, and the hooks.
class Interceptor {
 public:
  using Forward = std::function<HookReply(const Streams&)>;

  Interceptor() = default;
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  virtual ~Interceptor() = default;

  // Many threads may call it at once. `forward` makes the call as it would have been made.
  virtual HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                         const Forward& forward) = 0;
};

// One piece of the core's work, or one call that it led to.
class Task final : public Context {
 public:
  // The core's own, which has no deadline and is cancelled through `stop`.
  explicit Task(Wiring& wiring, std::stop_token stop = {});
  // A part of `whole` that has less time.
  Task(const Task& whole, Duration timeout);
  // A provider's, while it serves `hook` for `caller`.
  Task(const Task& caller, const HookInfo& hook, Duration timeout);

  Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) override;
  bool is_wired(const HookInfo& hook) const override;
  Duration time_left() const override;
  void log(Level level, std::string_view message) const override;
  int stubbed_answers() const override { return stubbed_; }

  Wiring& wiring() const { return wiring_; }
  // Null for the core's own.
  const HookInfo* hook() const { return hook_; }
  int depth() const { return depth_; }
  void note_stubbed_answer() { ++stubbed_; }
  // For this task, and those that are made from it afterwards.
  void intercept_with(Interceptor& interceptor) { interceptor_ = &interceptor; }
  Interceptor* interceptor() const { return interceptor_; }

  // Likewise: the store calls share `deadline`, which may be null.
  void bound_store_calls(StoreDeadline* deadline) { store_deadline_ = deadline; }
  StoreDeadline* store_deadline() const { return store_deadline_; }
  // For a provider's task: it serves a call to `store`, and so has no more time than that store has left.
  void serve_store(std::string store) { store_ = std::move(store); }

  static constexpr Duration no_deadline = 24h * 365 * 100;

 private:
  Wiring& wiring_;
  std::stop_token stop_;
  const HookInfo* hook_ = nullptr;
  Deadline deadline_{no_deadline};
  int depth_ = 0;
  Interceptor* interceptor_ = nullptr;
  StoreDeadline* store_deadline_ = nullptr;
  std::optional<std::string> store_;
  std::atomic<int> stubbed_ = 0;
};

}  // namespace rehome
