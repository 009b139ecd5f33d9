#include "plugins/lib/runtime/stop_evidence.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "plugins/lib/process/hidden_writers.h"
#include "plugins/lib/process/open_files.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::runtime {
namespace {

// How long to wait for a writer to go away. A forked child of the agent has copies of the agent's descriptors
// until it calls exec.
constexpr Duration transient_opener = 20ms;

Result<bool> sees_every_process(const std::vector<Process>& processes) {
  if (::geteuid() != 0) return false;
  for (const Process& process : processes) {
    if (!TRY(descriptors_of(process)) && TRY(is_alive(process.id))) return false;
  }
  return true;
}

bool is_named(const std::vector<FoundProcess>& found, const Process& process) {
  return std::ranges::find(found, process.id.pid, &FoundProcess::pid) != found.end();
}

}  // namespace

std::vector<FoundProcess> to_found_processes(const std::vector<Process>& processes) {
  std::vector<FoundProcess> found;
  found.reserve(processes.size());
  for (const Process& process : processes) found.push_back({process.id.pid, escape_controls(process.name)});
  return found;
}

bool is_among(const std::vector<Process>& processes, const Process& one) {
  return std::ranges::find(processes, one.id, &Process::id) != processes.end();
}

Result<std::vector<Process>> strays_among(std::vector<Process> processes, const std::vector<Process>& own,
                                          const EvidenceRequest& request) {
  // Reading the descriptors and mappings of all processes would be most of the work of moving a sleeping
  // instance.
  if (request.instance.app.sleep && own.empty() && is_surely_unused(request.instance.dir)) return {};
  std::erase_if(processes, [&](const Process& each) {
    return is_among(own, each) || std::ranges::find(request.readers, each.id) != request.readers.end();
  });
  return find_strays(processes, request.instance.dir, request.instance.app.selection);
}

Result<StopEvidence> with_hidden_writers(StopEvidence evidence, const std::vector<Process>& processes,
                                         const std::vector<Process>& own, const EvidenceRequest& request) {
  const Instance& instance = request.instance;
  const bool seems_stopped = evidence.survivors.empty() && evidence.strays.empty();
  if (!seems_stopped && !request.files) return evidence;
  LeaseFindings leases = TRY(try_leases(instance.dir, request.files, instance.app.selection.exclude));
  if (!leases.untested.empty() && !TRY(sees_every_process(processes))) {
    evidence.blind_spot = text("the agent can neither see every process nor take a lease on {}",
                               escape_controls(leases.untested.front().native()));
  }
  for (const Deadline patience(transient_opener);
       seems_stopped && !leases.open.empty() && !patience.passed();) {
    std::this_thread::sleep_for(1ms);
    leases = TRY(try_leases(instance.dir, leases.open, {}));
  }
  // If the app runs and its processes are not known, any lock may be its own.
  if (leases.open.empty() || (own.empty() && !evidence.survivors.empty())) return evidence;
  const std::set<int64_t> holders = TRY(lock_holders(instance.dir, leases.open));
  for (const Process& process : processes) {
    if (holders.contains(process.id.pid) && process.id.pid != ::getpid() && !is_among(own, process) &&
        !is_named(evidence.strays, process))
      evidence.strays.push_back(to_found_processes({process}).front());
  }
  if (seems_stopped && evidence.strays.empty()) evidence.open_files = std::move(leases.open);
  return evidence;
}

}  // namespace rehome::runtime
