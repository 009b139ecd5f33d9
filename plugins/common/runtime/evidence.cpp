#include "plugins/common/runtime/evidence.h"

#include <algorithm>

#include "plugins/common/open_files.h"
#include "sdk/support/encoding.h"

namespace rehome::runtime {

std::vector<FoundProcess> named(const std::vector<Process>& processes) {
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
  std::erase_if(processes, [&](const Process& each) {
    return is_among(own, each) || std::ranges::find(request.readers, each.id) != request.readers.end();
  });
  return find_strays(processes, request.instance.dir, request.instance.app.selection);
}

}  // namespace rehome::runtime
