#include "plugins/lib/runtime/tree_stop.h"

#include <algorithm>
#include <climits>
#include <csignal>

namespace rehome::runtime {
namespace {

// A process's exit ends each wait at once. This only bounds how late a cancellation or a new process is
// noticed.
constexpr Duration tree_scan_interval = 10ms;
constexpr Duration supervisor_allowance = 1s;
constexpr Duration kill_allowance = 5s;

// The supervisor exits when it has no child left.
Status end_through_supervisor(const Context& context, const Tree& tree, Duration grace) {
  const std::optional<ProcessHandle> supervisor = TRY(ProcessHandle::open(tree.supervisor));
  if (!supervisor) return {};
  TRY(ask_tree_to_end(tree, grace));
  const Deadline deadline(grace + supervisor_allowance);
  while (!supervisor->await_exit(tree_scan_interval) && !deadline.passed())
    TRY(context.check_not_cancelled());
  return {};
}

Status end_orphans(const Context& context, const HostName& host, const Tree& tree, Duration grace) {
  TreeTerminator terminator(tree, grace);
  const Deadline deadline(grace + kill_allowance);
  while (true) {
    std::vector<Process> left = TRY(terminator.send_due_signals());
    // One scan can miss a process that forks and exits while /proc is being listed.
    if (left.empty()) left = TRY(terminator.send_due_signals());
    if (left.empty()) return {};
    if (deadline.passed()) {
      return waiting(
          Code::unavailable,
          "process {} of {} has outlived SIGKILL; see whether a disk hangs or it is another user's",
          left.front().id.pid, host);
    }
    TRY(context.check_not_cancelled());
    if (const auto handle = TRY(ProcessHandle::open(left.front().id))) handle->await_exit(tree_scan_interval);
  }
}

}  // namespace

Status ask_tree_to_end(const Tree& tree, Duration grace) {
  if (const std::optional<ProcessHandle> supervisor = TRY(ProcessHandle::open(tree.supervisor))) {
    supervisor->signal(SIGTERM, static_cast<int>(std::min<int64_t>(grace.count(), INT_MAX)));
    supervisor->signal(SIGCONT);
  }
  return {};
}

Status end_tree(const Context& context, const HostName& host, const Tree& tree, const Deadline& grace) {
  TRY(end_through_supervisor(context, tree, grace.left()));
  return end_orphans(context, host, tree, grace.left());
}

}  // namespace rehome::runtime
