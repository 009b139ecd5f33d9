// Starts, calls and stops the plugin under verification, and checks the rules that apply to every call. Each
// case in verify.cpp is written in terms of Sessions. All of this runs in the case's subprocess.
#pragma once

#include "core/host/wiring.h"
#include "core/tools/verify/call_proxy.h"
#include "core/tools/verify/scratch_box.h"
#include "core/tools/verify/subprocess.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::verify {

// The outcome of one call to the plugin.
struct Reply {
  std::string hook;
  Outcome outcome = Outcome::ok;
  Code code = Code::other;
  std::string reason;
  REHOME_FIELDS(hook, outcome, code, reason)
};

// The inputs of one case, and the findings that it collects. Any thread may call add_finding.
struct CaseContext {
  const Setup& setup;
  const rehome_plugin& plugin;
  const ScratchBox& box;
  const WorkerContext& worker;
  std::vector<const CataloguedHook*> hooks;  // The hooks that may be called, in order.
  Duration limit;                            // The time limit of one step.
  std::vector<Reply> baseline;               // The reply to each hook's first call on a fresh box.
  HostVersion host_version = HostVersion::current;
  bool revokes_calls = false;  // If true, each call's structs become unreadable when it returns.

  Mutex mutex;
  std::set<std::string> findings GUARDED_BY(mutex);
  std::string note;  // What a pass of this case does not show.

  void add_finding(std::string finding) {
    const Lock lock(mutex);
    findings.insert(std::move(finding));
  }
};

// How Session::call makes one call.
struct CallOptions {
  std::optional<Duration> deadline;  // If unset, half of CaseContext::limit.
  std::stop_token cancel;
  bool blocking = false;  // The arguments ask the hook to wait, and its input never ends.
  // See CallMonitor for these two.
  std::function<void()> on_time_left;
  std::function<void()> on_use;
};

// One start of the plugin, on the case's scratch box. The constructor starts the plugin, and the destructor
// stops it. A call that breaks a rule of plugin.h adds a finding to the context.
class Session {
 public:
  explicit Session(CaseContext& context);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Returns the result of the plugin's `start`. Make no call unless it succeeded.
  const Status& started() const { return started_; }
  // Calls one of CaseContext::hooks with sample arguments. Any thread may call this. The caller must have
  // begun a step, whose limit applies.
  Reply call(const CataloguedHook& hook, const CallOptions& options);
  // Calls each of CaseContext::hooks once, each as a step of its own.
  std::vector<Reply> call_each();
  // Runs the background service, which the plugin must have, until it returns. Its time is up when
  // `options.cancel` says so.
  void serve(const CallOptions& options);

 private:
  using Entry = std::function<rehome_outcome(const rehome_call*)>;
  Result<Value> call_plugin(Task& task, const Value& args, const Streams& streams, CallMonitor& monitor,
                            const Entry& entry);
  Status start();
  Result<Value> call_bundled(Task& caller, const Value& args, const Streams& streams);

  CaseContext& context_;
  Wiring wiring_;
  void* state_ = nullptr;
  Status started_;
};

}  // namespace rehome::verify
