// One start of the plugin under verification, on a scratch box, and the calls made to it.
#pragma once

#include "core/host/wiring.h"
#include "core/tools/verify/call_proxy.h"
#include "core/tools/verify/scratch_box.h"
#include "core/tools/verify/subprocess.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::verify {

// What came of one call.
struct Reply {
  std::string hook;
  Outcome outcome = Outcome::ok;
  Code code = Code::other;
  std::string reason;
  REHOME_FIELDS(hook, outcome, code, reason)
};

// What one case has to work with, and what it finds.
struct CaseContext {
  const Setup& setup;
  const rehome_plugin& plugin;
  const ScratchBox& box;
  const WorkerContext& worker;
  std::vector<const CataloguedHook*> hooks;  // Those that may be called.
  Duration limit;                            // Of one step.
  std::vector<Reply> baseline;               // What the first call to each hook gave on a fresh box.
  HostVersion host_version = HostVersion::present;
  bool revokes_calls = false;

  Mutex mutex;
  std::set<std::string> findings GUARDED_BY(mutex);
  std::string note;

  void add_finding(std::string finding) {
    const Lock lock(mutex);
    findings.insert(std::move(finding));
  }
};

struct CallOptions {
  std::optional<Duration> deadline;  // Nothing: half of the context's limit.
  std::stop_token cancel;
  bool blocking = false;  // The arguments ask the hook to wait, and its input never ends.
  std::function<void()> on_time_left;
  std::function<void()> on_use;
};

// Every call is held to the rules that apply to all calls, and a breach is a finding.
class Session {
 public:
  explicit Session(CaseContext& context);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Call nothing unless this is ok.
  const Status& started() const { return started_; }
  // Any thread may call this. It begins no step.
  Reply call(const CataloguedHook& hook, const CallOptions& options);
  // Each hook once, as a step of its own.
  std::vector<Reply> call_each();

 private:
  using Entry = std::function<rehome_outcome(const rehome_call*)>;
  Result<Value> call_plugin(Task& task, const Value& args, const Streams& streams, CallMonitor& monitor,
                            const Entry& entry);
  Status start();

  CaseContext& context_;
  Wiring wiring_;
  void* state_ = nullptr;
  Status started_;
};

}  // namespace rehome::verify
