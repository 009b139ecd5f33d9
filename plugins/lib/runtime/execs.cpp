#include "plugins/lib/runtime/execs.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "plugins/lib/process/helper_program.h"
#include "plugins/lib/runtime/run_dir.h"
#include "plugins/lib/runtime/tree_stop.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::runtime {
namespace {

Path execs_folder(const Instance& instance) { return instance.run_dir / "execs"; }

// An entry is an empty file whose name says everything, so that an operator can get in on a full disk. It is
// not synced, since it means nothing after a reboot.
std::string entry_name(const Tree& tree) {
  return text("{}_{}_{}_{}", tree.boot, tree.supervisor.pid, tree.supervisor.started, tree.mark);
}

// Returns the trees that were listed in this boot. They may be long gone.
Result<std::vector<Tree>> listed_execs(const Instance& instance) {
  std::vector<Tree> trees;
  for (const std::string& name : TRY(list_directory(execs_folder(instance)))) {
    Tree tree;
    std::istringstream fields(replace_all(name, "_", " "));
    if (fields >> tree.boot >> tree.supervisor.pid >> tree.supervisor.started >> tree.mark &&
        tree.boot == TRY(boot_id()))
      trees.push_back(tree);
  }
  return trees;
}

}  // namespace

int64_t random_mark() {
  // Far above any limit that somebody would set on purpose.
  constexpr int64_t least = int64_t{1} << 61U;
  int64_t bits = 0;
  std::memcpy(&bits, random_bytes(sizeof bits).data(), sizeof bits);
  return least | (bits & (least - 1));
}

ExecPlan plan_of(const Command& command) {
  const std::vector<gid_t> groups = groups_of(*command.user);
  return {.uid = command.user->uid,
          .gid = command.user->gid,
          .groups = {groups.begin(), groups.end()},
          .directory = command.directory};
}

Status refuse_exec_if_fenced(const Instance& instance) {
  if (!TRY(RunDir(instance).is_fenced())) return {};
  return failure(Code::forbidden, "{} is fenced on this box, so nothing may run in its directory",
                 instance.host);
}

Result<ExecProgram> begin_exec(const ExecRequest& request, const Command& command, ExecPlan plan) {
  const Tree tree{.boot = TRY(boot_id()), .supervisor = request.caller, .mark = random_mark()};
  plan.mark = tree.mark;
  plan.entry = execs_folder(request.instance) / entry_name(tree);
  TRY(make_directories(plan.entry.parent_path()));
  TRY(File::open(plan.entry, O_WRONLY | O_CREAT));

  ExecProgram program{.arguments = command.arguments};
  program.arguments.insert(program.arguments.begin(), helper_program("app-exec"));
  Variables variables = *command.environment;
  if (!request.terminal.empty()) variables["TERM"] = request.terminal;
  for (const auto& [name, value] : variables)
    program.environment[text("{}{}", exec_variable_prefix, name)] = value;
  program.environment[exec_plan_variable] = to_json(encode(plan));
  return program;
}

Result<bool> has_running_exec(const Instance& instance) {
  for (const Tree& tree : TRY(listed_execs(instance))) {
    if (TRY(is_alive(tree.supervisor))) return true;
  }
  return false;
}

Status end_execs(const Context& context, const Instance& instance) {
  const std::vector<Tree> trees = TRY(listed_execs(instance));
  const Deadline grace(std::min(exec_grace, instance.app.stop_timeout));
  for (const Tree& tree : trees) TRY(ask_tree_to_end(tree, grace.left()));
  for (const Tree& tree : trees) TRY(end_tree(context, instance.host, tree, grace));
  for (const std::string& name : TRY(list_directory(execs_folder(instance))))
    ::unlink((execs_folder(instance) / name).c_str());
  return {};
}

Result<std::vector<Process>> exec_members(const Instance& instance, const std::vector<Process>& processes) {
  std::vector<Process> members;
  for (const Tree& tree : TRY(listed_execs(instance))) {
    for (Process& member : TRY(members_among(processes, tree))) members.push_back(std::move(member));
  }
  return members;
}

}  // namespace rehome::runtime
