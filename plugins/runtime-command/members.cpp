#include "plugins/runtime-command/members.h"

#include <algorithm>
#include <set>

#include "plugins/common/runtime/evidence.h"

namespace rehome::runtime {
namespace {

// In the unified hierarchy; empty when that cannot be told.
Result<std::string> control_group_of(const Path& proc) {
  const std::string groups = TRY(read_proc_file(proc / "cgroup")).value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    if (line.starts_with("0::")) return std::string(line.substr(3));
  }
  return "";
}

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

Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes) {
  std::vector<Process> members = family_of(mains, processes);
  std::set<std::string> groups;
  for (const Process& member : members) {
    if (std::ranges::find(mains, member.id) == mains.end()) continue;
    const std::string group = TRY(control_group_of(member.proc));
    if (TRY(is_made_for(group, member))) groups.insert(group);
  }
  if (groups.empty()) return members;
  for (const Process& process : processes) {
    if (!is_among(members, process) && groups.contains(TRY(control_group_of(process.proc))))
      members.push_back(process);
  }
  return members;
}

}  // namespace rehome::runtime
