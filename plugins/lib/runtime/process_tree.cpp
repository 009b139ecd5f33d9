#include "plugins/lib/runtime/process_tree.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <sstream>

namespace rehome::runtime {
namespace {

Result<bool> has_mark(const Process& process, int64_t mark) {
  constexpr std::string_view label = "Max file locks";
  const std::string limits = TRY(read_proc_file(process.proc / "limits")).value_or("");
  const size_t at = limits.find(label);
  if (at == std::string::npos) return false;
  return trim(std::string_view(limits).substr(at + label.size())).starts_with(text("{} ", mark));
}

}  // namespace

Status mark_this_process(int64_t mark) {
  rlimit limit{};
  ::getrlimit(RLIMIT_LOCKS, &limit);
  limit.rlim_cur = static_cast<rlim_t>(mark);
  if (::setrlimit(RLIMIT_LOCKS, &limit) == 0) return {};
  return failure(
      Code::invalid,
      "cannot mark the app's processes; lift the agent's hard limit on file locks (ulimit -x, LimitLOCKS)");
}

Result<std::vector<Process>> members_among(const std::vector<Process>& processes, const Tree& tree) {
  std::vector<Process> members;
  std::multimap<int64_t, const Process*> others_by_parent;
  for (const Process& process : processes) {
    if (process.id.started < tree.supervisor.started) continue;
    if (process.id == tree.supervisor || process.id == tree.main || TRY(has_mark(process, tree.mark))) {
      members.push_back(process);
    } else {
      others_by_parent.emplace(process.parent, &process);
    }
  }
  for (size_t next = 0; next < members.size(); ++next) {
    const ProcessId parent = members[next].id;
    while (const auto child = others_by_parent.extract(parent.pid)) {
      if (child.mapped()->id.started >= parent.started) members.push_back(*child.mapped());
    }
  }
  return members;
}

Result<std::vector<Process>> members_of(const Tree& tree) {
  return members_among(TRY(list_processes()), tree);
}

Result<std::vector<Process>> descendants_in(const Tree& tree) {
  const std::optional<Process> supervisor = TRY(find_process(tree.supervisor.pid));
  if (!supervisor || supervisor->id != tree.supervisor) return members_of(tree);
  std::vector<Process> members{*supervisor};
  for (size_t next = 0; next < members.size(); ++next) {
    const Path tasks = text("/proc/{}/task", members[next].id.pid);
    for (const int64_t thread : TRY(list_proc_numbers(tasks)).value_or(std::vector<int64_t>())) {
      const std::optional<std::string> children =
          TRY(read_proc_file(tasks / std::to_string(thread) / "children"));
      // A kernel may be built without these lists.
      if (!children && next == 0) return members_of(tree);
      std::istringstream pids(children.value_or(""));
      for (int64_t pid = 0; pids >> pid;) {
        if (std::optional<Process> child = TRY(find_process(pid))) members.push_back(std::move(*child));
      }
    }
  }
  return members;
}

Result<std::vector<Process>> TreeTerminator::send_due_signals() {
  std::vector<Process> members = TRY(members_of(tree_));
  std::erase_if(members, [](const Process& member) { return member.id.pid == ::getpid(); });
  // A process that the main process starts while shutting down is part of that work, so it gets no SIGTERM
  // yet.
  const bool shutting_down =
      signalled_.contains(tree_.main) &&
      std::ranges::any_of(members, [&](const Process& each) { return each.id == tree_.main; });
  for (const Process& member : members) {
    const bool forced = grace_.passed();
    if (!forced && (shutting_down || signalled_.contains(member.id))) continue;
    const std::optional<ProcessHandle> handle = TRY(ProcessHandle::open(member.id));
    if (!handle) continue;
    handle->signal(forced ? SIGKILL : SIGTERM);
    handle->signal(SIGCONT);
    signalled_.insert(member.id);
  }
  return members;
}

void TreeTerminator::shorten_grace(Duration at_most) { grace_ = Deadline(std::min(at_most, grace_.left())); }

}  // namespace rehome::runtime
