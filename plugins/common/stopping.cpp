#include "plugins/common/stopping.h"

#include "sdk/model/hooks/data.h"

namespace rehome {
namespace {

std::string list_of(const std::vector<FoundProcess>& processes) {
  constexpr size_t most_named = 5;
  std::vector<std::string> named;
  for (const FoundProcess& process : processes) {
    if (named.size() < most_named) named.push_back(text("{} ({})", process.pid, process.name));
  }
  return join(named);
}

}  // namespace

Status fence(Context& context, const Instance& instance) {
  if (!TRY(context.call(hooks::runtime_status, {instance})).fenced)
    TRY(context.call(hooks::runtime_fence, {instance, true}));
  return {};
}

Result<StopEvidence> stop_evidence(Context& context, const Instance& instance) {
  EvidenceRequest request{instance};
  if (context.is_wired(hooks::replica_readers))
    request.readers = TRY(context.call(hooks::replica_readers, {instance.host})).readers;
  return context.call(hooks::runtime_stop_evidence, request);
}

Result<StopEvidence> stop_what_survives(Context& context, const Instance& instance) {
  StopEvidence evidence = TRY(stop_evidence(context, instance));
  if (evidence.survivors.empty()) return evidence;
  TRY(context.call(hooks::runtime_stop, {instance}));
  return stop_evidence(context, instance);
}

Status require_stop(const StopEvidence& evidence) {
  if (!evidence.survivors.empty()) {
    return waiting(Code::conflict, "the app's process {} has not ended", list_of(evidence.survivors));
  }
  if (!evidence.strays.empty()) {
    return waiting(Code::conflict,
                   "process {} has the instance's data open; end it, as rehome never kills a stray",
                   list_of(evidence.strays));
  }
  return {};
}

bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer) {
  const Status stopped = require_stop(evidence);
  const std::string reason = stopped ? "" : stopped.error().reason;
  answer.alerts.push_back({.rule = "stray-process",
                           .subject = text("on box {}, {}", box, reason),
                           .ended = evidence.strays.empty()});
  if (!stopped) answer.findings.value().reason = reason;
  return stopped.has_value();
}

Status fence_and_stop(Context& context, const Instance& instance) {
  TRY(fence(context, instance));
  return require_stop(TRY(stop_what_survives(context, instance)));
}

}  // namespace rehome
