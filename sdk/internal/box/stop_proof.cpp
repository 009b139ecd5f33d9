#include "sdk/internal/box/stop_proof.h"

#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/data.h"

namespace rehome {
namespace {

std::string list_of(const std::vector<FoundProcess>& processes) {
  constexpr size_t max_named = 5;
  std::vector<std::string> named;
  for (const FoundProcess& process : processes) {
    if (named.size() < max_named) named.push_back(text("{} ({})", process.pid, process.name));
  }
  return join(named);
}

}  // namespace

Status fence(Context& context, const Instance& instance) {
  if (!TRY(context.call(hooks::runtime_status, {instance})).fenced)
    TRY(context.call(hooks::runtime_fence, {instance, true}));
  return {};
}

Result<StopEvidence> stop_evidence(Context& context, const Instance& instance, const ProvenFiles& files) {
  EvidenceRequest request{.instance = instance, .files = files};
  if (context.is_wired(hooks::replica_readers))
    request.readers = TRY(context.call(hooks::replica_readers, {instance.host})).readers;
  return context.call(hooks::runtime_stop_evidence, request);
}

Result<StopEvidence> stop_what_survives(Context& context, const Instance& instance,
                                        const ProvenFiles& files) {
  StopEvidence evidence = TRY(stop_evidence(context, instance, files));
  if (evidence.survivors.empty()) return evidence;
  TRY(context.call(hooks::runtime_stop, {instance}));
  return stop_evidence(context, instance, files);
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
  if (!evidence.open_files.empty()) {
    return waiting(
        Code::conflict,
        "a process that the agent cannot see has the instance's data open: {}; find it with `fuser` "
        "as root, and end it",
        escape_controls(join(evidence.open_files)));
  }
  Status visible = require_no_blind_spot(evidence);
  if (!visible) visible.error().outcome = Outcome::wait;
  return visible;
}

Status require_no_blind_spot(const StopEvidence& evidence) {
  if (evidence.blind_spot.empty()) return {};
  return failure(Code::forbidden, "no stop can be proven, as {}; run the agent as root", evidence.blind_spot);
}

Status fence_and_stop(Context& context, const Instance& instance) {
  TRY(fence(context, instance));
  return require_stop(TRY(stop_what_survives(context, instance, every_file)));
}

}  // namespace rehome
