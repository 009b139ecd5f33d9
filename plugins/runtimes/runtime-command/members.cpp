#include "plugins/runtimes/runtime-command/members.h"

#include <algorithm>
#include <set>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/evidence.h"
#include "plugins/lib/runtime/listening.h"

namespace rehome::runtime {
namespace {

// A supervisor's or a login session's group has other programs in it too.
Result<bool> is_made_for(const std::string& group, const Process& main) {
  if (!group.ends_with(".service") && group.find("docker") == std::string::npos) return false;
  return group != TRY(control_group_of(text("/proc/{}", main.parent))) &&
         group != TRY(control_group_of("/proc/self"));
}

}  // namespace

std::vector<Process> family_of(const std::vector<ProcessId>& ids, const std::vector<Process>& processes) {
  std::vector<Process> family;
  for (const Process& process : processes) {
    if (std::ranges::find(ids, process.id) != ids.end()) family.push_back(process);
  }
  for (size_t next = 0; next < family.size(); ++next) {
    const ProcessId parent = family[next].id;
    for (const Process& process : processes) {
      if (process.parent == parent.pid && process.id.started >= parent.started && !is_among(family, process))
        family.push_back(process);
    }
  }
  return family;
}

Result<std::set<std::string>> groups_made_for(const std::vector<ProcessId>& mains) {
  std::set<std::string> groups;
  for (const ProcessId& id : mains) {
    const std::optional<Process> main = TRY(find_process(id.pid));
    if (!main || main->id != id) continue;
    const std::string group = TRY(control_group_of(main->proc));
    if (TRY(is_made_for(group, *main))) groups.insert(group);
  }
  return groups;
}

Result<std::vector<ProcessId>> likely_mains(const Instance& instance) {
  std::vector<Process> processes = TRY(list_processes());
  // Under socket activation the system's manager listens too, and every process descends from it.
  std::erase_if(processes, [](const Process& each) { return each.id.pid == 1; });
  std::vector<Process> found;
  if (instance.port != 0) found = TRY(listeners_on(instance.port, processes));
  for (Process& user : TRY(find_strays(processes, instance.dir, instance.app.selection)))
    found.push_back(std::move(user));
  std::vector<ProcessId> ids;
  std::ranges::transform(found, std::back_inserter(ids), &Process::id);
  return ids;
}

Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes) {
  std::vector<Process> members = family_of(mains, processes);
  const std::set<std::string> groups = TRY(groups_made_for(mains));
  if (groups.empty()) return members;
  for (const Process& process : processes) {
    if (!is_among(members, process) && groups.contains(TRY(control_group_of(process.proc))))
      members.push_back(process);
  }
  return members;
}

}  // namespace rehome::runtime
