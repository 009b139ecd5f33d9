// The contract of the runtime hooks that keep an instance to one writer: start, stop, fence and evidence.
#include <thread>

#include "core/tools/contracts/lone_box.h"
#include "core/tools/sandbox/sample_client.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::contracts {
namespace {

class AppLifecycle {
 public:
  AppLifecycle(Trial& trial, const Config& config)
      : trial_(trial), config_(config), instance_(sample_instance(config)) {}

  Status run() {
    TRY(make_directories(instance_.dir));
    const Status checked =
        start().and_then([&] { return stop_behind_fence(); }).and_then([&] { return lift_fence(); });
    const Result<Nothing> stopped = call(hooks::runtime_stop, {instance_});
    TRY(checked);
    TRY(stopped);
    return {};
  }

 private:
  // Each call starts the plugin anew, since a runtime may keep nothing in memory.
  template <class Args, class Answer>
  Result<Answer> call(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args) {
    BoxHooks box(config_);
    return ask(box.task(), hook, args);
  }

  bool answers() const {
    return sandbox::ask_sample(instance_.port, "GET", "/healthz", trial_.plan.limit).has_value();
  }

  Status await_answer() const {
    for (const Deadline deadline(trial_.plan.limit); !answers(); std::this_thread::sleep_for(10ms))
      TRY(require(!deadline.passed(), "the app did not come to listen on its port"));
    return {};
  }

  Result<bool> is_stop_proven() {
    const StopEvidence evidence = TRY(call(hooks::runtime_stop_evidence, {instance_}));
    return evidence.survivors.empty() && evidence.strays.empty() && evidence.open_files.empty();
  }

  Status start() {
    trial_.begin("the start of the app");
    TRY(require(!TRY(call(hooks::runtime_status, {instance_})).running,
                "runtime.status says that it runs before any start"));
    TRY(call(hooks::runtime_start, {instance_}));
    TRY(await_answer());
    const RunState first = TRY(call(hooks::runtime_status, {instance_}));
    TRY(require(first.running, "runtime.status says that it does not run"));
    TRY(require(!TRY(is_stop_proven()), "runtime.stop_evidence lists no process while it runs"));
    trial_.begin("a second start of the app");
    TRY(call(hooks::runtime_start, {instance_}));
    return require(TRY(call(hooks::runtime_status, {instance_})).pid == first.pid, "it has a new process");
  }

  Status stop_behind_fence() {
    trial_.begin("the stop of the app");
    TRY(call(hooks::runtime_fence, {instance_, true}));
    TRY(require(answers(), "runtime.fence has stopped it"));
    TRY(call(hooks::runtime_stop, {instance_}));
    TRY(require(!answers(), "it still answers after runtime.stop"));
    TRY(call(hooks::runtime_stop, {instance_}));
    TRY(require(TRY(is_stop_proven()), "runtime.stop_evidence lists a writer afterwards"));
    trial_.begin("a start while the instance is fenced");
    TRY(require_refusal(call(hooks::runtime_start, {instance_}), Code::forbidden, "runtime.start"));
    const RunState state = TRY(call(hooks::runtime_status, {instance_}));
    return require(state.fenced && !state.running, "runtime.status does not say fenced and not running");
  }

  Status lift_fence() {
    trial_.begin("a start once the fence is lifted");
    TRY(call(hooks::runtime_fence, {instance_, false}));
    TRY(require(!TRY(call(hooks::runtime_status, {instance_})).fenced, "runtime.status still says fenced"));
    TRY(call(hooks::runtime_start, {instance_}));
    return await_answer();
  }

  Trial& trial_;
  const Config& config_;
  Instance instance_;
};

}  // namespace

Case runtime_case() {
  return {"runtime",
          "keep the app's process and its fence on disk, start it only if it is neither running nor fenced, "
          "and return from a stop only when it has ended",
          [](Trial& trial) -> Status {
            TRY(require_sample_program(trial));
            return on_lone_box(trial,
                               [&](const Config& config) { return AppLifecycle(trial, config).run(); });
          }};
}

}  // namespace rehome::contracts
