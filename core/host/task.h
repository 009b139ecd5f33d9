// Task is the core's implementation of Context. All code in the core calls hooks through one, and it carries
// the deadline and the cancellation down through nested calls.
#pragma once

#include <atomic>
#include <stop_token>

#include "sdk/cpp/plugin/context.h"

namespace rehome {

class StoreDeadline;
class Task;
class Wiring;

// The result of a hook call. `stubbed` is true if the result rests on a stub, however indirectly. It is
// always false for an observer, and for a hook with trait::seam.
struct HookReply {
  Result<Value> result;
  bool stubbed = false;
};

// Sees every hook call of a task, nested calls included, and may answer, change or delay it. The agent uses
// interceptors to read ahead and to limit bandwidth, for example.
class Interceptor {
 public:
  using Forward = std::function<HookReply(const Streams&)>;

  Interceptor() = default;
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  virtual ~Interceptor() = default;

  // Handles one call. `forward` makes the call as it would have been made without the interceptor. Many
  // threads may call this at once.
  virtual HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                         const Forward& forward) = 0;
};

// The instance that a piece of work is about, as far as that is known. Any field may be empty.
struct CallSubject {
  std::string host;
  std::string app;
  std::string move;
  std::string dir;
};

// One piece of the core's work, or one hook call that it led to. The wiring must outlive it. Many threads may
// call hooks through one task, but the setters must be called before it is shared.
class Task final : public Context {
 public:
  // Makes a top-level task, which has no deadline and is cancelled through `stop`.
  explicit Task(Wiring& wiring, std::stop_token stop = {});
  // Makes a task for part of `whole`, which ends after `timeout` or when `whole` does. It copies what it
  // needs, so `whole` need not outlive it. It counts stubbed answers for itself, and the caller has to pass
  // them on.
  Task(const Task& whole, Duration timeout);
  // Makes the task in which a provider serves `hook` for `caller`. It has no more time than the caller.
  Task(const Task& caller, const HookInfo& hook, Duration timeout);

  Result<Value> invoke(const char* hook, const Value& args, const Streams& streams) override;
  bool is_wired(const HookInfo& hook) const override;
  Duration time_left() const override;
  void log(Level level, std::string_view message) const override;
  int stubbed_answers() const override { return stubbed_; }

  Wiring& wiring() const { return wiring_; }
  // Returns the hook that this task serves, or null for the core's own work.
  const HookInfo* hook() const { return hook_; }
  // Returns how many hook calls deep this task is. It is 0 for the core's own work.
  int depth() const { return depth_; }
  void note_stubbed_answer() { ++stubbed_; }
  // Sets the interceptor of this task and of the tasks made from it afterwards. It must outlive them.
  void intercept_with(Interceptor& interceptor) { interceptor_ = &interceptor; }
  Interceptor* interceptor() const { return interceptor_; }

  // Sets the subject of this task and of the tasks made from it afterwards.
  void set_subject(CallSubject subject) { subject_ = std::make_shared<CallSubject>(std::move(subject)); }
  // Completes the subject from a hook's arguments, if they name a host.
  void note_subject_of(const Value& args);
  // Returns null if the work is about no one instance.
  const CallSubject* subject() const { return subject_.get(); }

  // Sets what the ABI's `next` does for the plugin that this task is given to. Other tasks do not inherit it.
  using Next = std::function<Result<Value>(Task& caller, const Value& args, const Streams& streams)>;
  void set_next(Next next) { next_ = std::move(next); }
  bool has_next() const { return next_ != nullptr; }
  // Requires has_next().
  HookReply call_next(const Value& args, const Streams& streams, Duration timeout);

  // Makes the store calls of this task, and of the tasks made from it afterwards, share `deadline`. It may be
  // null, and otherwise must outlive them.
  void bound_store_calls(StoreDeadline* deadline) { store_deadline_ = deadline; }
  StoreDeadline* store_deadline() const { return store_deadline_; }
  // Marks a provider's task as serving a call to `store`, so that it and the tasks made from it have no more
  // time than that store has left. Requires a store deadline.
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
  std::shared_ptr<const CallSubject> subject_;
  Next next_;
  std::atomic<int> stubbed_ = 0;
};

}  // namespace rehome
