#include "plugins/common/runtime/listening.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "plugins/common/open_files.h"

namespace rehome::runtime {
namespace {

// As descriptors name them. With port 0, those on any port. A line of the table is
// "SLOT ADDRESS:PORT REMOTE STATE QUEUES TIMER RETRIES UID TIMEOUT INODE ...".
Result<std::set<std::string>> listening_sockets(const Path& proc, int64_t port) {
  constexpr std::string_view listening_state = "0A";
  std::set<std::string> sockets;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::istringstream lines(TRY(read_proc_file(proc / table)).value_or(""));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream stream(line);
      const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
      if (words.size() > 9 && words[3] == listening_state &&
          (port == 0 || words[1].ends_with(text(":{:04X}", port))))
        sockets.insert(text("socket:[{}]", words[9]));
    }
  }
  return sockets;
}

Result<std::optional<int64_t>> lowest_descriptor(const Process& process,
                                                 const std::set<std::string>& sockets) {
  std::optional<int64_t> lowest;
  for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
    if (sockets.contains(each.target)) lowest = std::min(lowest.value_or(each.number), each.number);
  }
  return lowest;
}

}  // namespace

Result<std::optional<int64_t>> first_listener(const Process& process) {
  const std::set<std::string> sockets = TRY(listening_sockets(process.proc, 0));
  return lowest_descriptor(process, sockets);
}

Result<bool> has_listener(const std::vector<Process>& processes) {
  for (const Process& process : processes) {
    if (TRY(first_listener(process))) return true;
  }
  return false;
}

Result<std::vector<Process>> listeners_on(int64_t port, const std::vector<Process>& processes) {
  const std::set<std::string> sockets = TRY(listening_sockets("/proc/self", port));
  std::vector<Process> listeners;
  for (const Process& process : processes) {
    if (!sockets.empty() && TRY(lowest_descriptor(process, sockets))) listeners.push_back(process);
  }
  return listeners;
}

}  // namespace rehome::runtime
