#include "plugins/runtimes/runtime-process/lifecycle.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <thread>

#include "plugins/lib/process/helper_program.h"
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/running_app.h"
#include "plugins/lib/runtime/stop_evidence.h"
#include "plugins/runtimes/runtime-process/supervisor_channel.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/process.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/document.h"

namespace rehome::runtime {
namespace {

Path tree_file(const Instance& instance) { return instance.run_dir / "process.json"; }

Status record_tree(const Instance& instance, const Tree& tree) {
  return write_json_even_if_full(tree_file(instance), to_document(tree));
}

// Returns how the main process ended if it exited by itself, or an empty string if that is not known.
Result<std::string> last_exit(const Instance& instance, const Tree& tree) {
  const std::string prefix = exit_note_prefix(tree.main);
  // The supervisor writes the note a moment after the exit.
  for (const Deadline patience(50ms);; std::this_thread::sleep_for(1ms)) {
    const bool may_come = !patience.passed() && TRY(is_alive(tree.supervisor));
    const std::string note = read_file(exit_note_beside(log_file(instance))).value_or("");
    if (note.starts_with(prefix)) return std::string(trim(std::string_view(note).substr(prefix.size())));
    if (!may_come) return "";
  }
}

constexpr const char* supervisor_name = "app-supervisor";
constexpr timeval answer_timeout{.tv_sec = 30};
constexpr Duration abandon_timeout = 1s;

// Returns a value for Tree::mark, far above any limit that somebody would set on purpose.
int64_t random_mark() {
  constexpr int64_t least = int64_t{1} << 61U;
  int64_t bits = 0;
  std::memcpy(&bits, random_bytes(sizeof bits).data(), sizeof bits);
  return least | (bits & (least - 1));
}

Result<SupervisorChannel> start_supervisor(const Instance& instance) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return os_error(errno, "cannot make a socket for", supervisor_name);
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(ours.get(), SOL_SOCKET, option, &answer_timeout, sizeof answer_timeout);
  }
  const File nowhere = TRY(File::open("/dev/null", O_RDWR));
  // The supervisor ignores the host argument, which is there to be seen in `ps`.
  const Command command{.arguments = {helper_program(supervisor_name), instance.host.str()},
                        .directory = "/",
                        .environment = Variables()};
  Child child = TRY(spawn(command, {theirs.get(), nowhere.fd(), nowhere.fd()}));
  // The supervisor forks and its first process exits at once, so the agent has no child to reap later.
  if (TRY(child.wait()) != 0)
    return waiting(Code::unavailable, "{} could not start", command.arguments.front());
  return SupervisorChannel(std::move(ours));
}

Result<std::optional<LaunchReply>> exchange(const SupervisorChannel& channel, const auto& message) {
  TRY(channel.send(message));
  std::optional<LaunchReply> reply = TRY(channel.receive<LaunchReply>());
  if (reply && reply->outcome != Outcome::ok) {
    return Failure(Error{reply->outcome, reply->code, reply->reason, reply->cause});
  }
  return reply;
}

Status record_and_release(Context& context, const Instance& instance, const Tree& tree,
                          const SupervisorChannel& channel) {
  TRY(context.fault_point("runtime-process.forked"));
  TRY(record_tree(instance, tree));
  TRY(context.fault_point("runtime-process.recorded"));
  TRY(exchange(channel, LaunchGoAhead()));
  return {};
}

// Starts the app under a new supervisor, and returns once its program runs. The caller holds the run
// directory's lock, and the last tree has ended.
Result<Tree> launch(Context& context, const Instance& instance, const Command& command) {
  const std::string boot = TRY(boot_id());
  const LaunchRequest request{.version = channel_version,
                              .arguments = command.arguments,
                              .environment = *command.environment,
                              .directory = command.directory,
                              .user = instance.app.user,
                              .log = log_file(instance),
                              .stop_timeout = instance.app.stop_timeout,
                              .mark = random_mark()};
  SupervisorChannel channel = TRY(start_supervisor(instance));
  const std::optional<LaunchReply> ready = TRY(exchange(channel, request));
  if (!ready)
    return waiting(Code::unavailable, "the supervisor of {} ended before the app began", instance.host);

  Tree tree{.boot = boot, .supervisor = ready->supervisor, .main = ready->main, .mark = request.mark};
  const Status released = record_and_release(context, instance, tree, channel);
  if (released) return tree;
  // Wait for the supervisor to exit. Until then, the process that was to become the app would be mistaken for
  // it.
  channel.close();
  if (const auto supervisor = TRY(ProcessHandle::open(tree.supervisor)))
    supervisor->await_exit(abandon_timeout);
  return Failure(released.error());
}

// A process's exit ends each wait at once. This only bounds how late a cancellation or a new process is
// noticed.
constexpr Duration scan_interval = 10ms;
constexpr Duration supervisor_allowance = 1s;
constexpr Duration kill_allowance = 5s;

// The supervisor completes the stop even if this process dies, and exits when it has no child left.
Status end_through_supervisor(const Context& context, const Tree& tree, Duration grace) {
  const std::optional<ProcessHandle> supervisor = TRY(ProcessHandle::open(tree.supervisor));
  if (!supervisor) return {};
  supervisor->signal(SIGTERM, static_cast<int>(std::min<int64_t>(grace.count(), INT_MAX)));
  supervisor->signal(SIGCONT);
  const Deadline deadline(grace + supervisor_allowance);
  while (!supervisor->await_exit(scan_interval) && !deadline.passed()) TRY(context.check_not_cancelled());
  return {};
}

Status end_orphans(const Context& context, const Instance& instance, const Tree& tree, Duration grace) {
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
          left.front().id.pid, instance.host);
    }
    TRY(context.check_not_cancelled());
    if (const auto handle = TRY(ProcessHandle::open(left.front().id))) handle->await_exit(scan_interval);
  }
}

Status end_last_tree(const Context& context, const Instance& instance) {
  const std::optional<Tree> tree = TRY(last_tree(instance));
  if (!tree) return {};
  const Deadline grace(instance.app.stop_timeout);
  TRY(end_through_supervisor(context, *tree, grace.left()));
  return end_orphans(context, instance, *tree, grace.left());
}

}  // namespace

Result<std::optional<Tree>> last_tree(const Instance& instance) {
  std::optional<Tree> tree = TRY(load_document<Tree>(tree_file(instance)));
  if (tree && tree->boot != TRY(boot_id())) return std::nullopt;
  return tree;
}

AppRun run_of(const Tree& tree) { return {{tree.supervisor, tree.main}}; }

Result<RunState> start(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  const FileLock lock = TRY(RunDir(instance).lock(call));
  const RunState found = TRY(status(call, request));
  if (found.fenced)
    return failure(Code::forbidden, "{} is fenced on this box, so it may not start", instance.host);
  if (found.running) return found;
  if (instance.app.command.empty()) {
    return failure(Code::invalid, "this box has no command for the app {}; declare it under apps",
                   instance.app.name);
  }
  const Command command = TRY(command_of(instance, instance.app.command));
  TRY(end_last_tree(call, instance));
  auto& tracker = call.state<FileUseTracker>();
  tracker.start_thread();
  const Tree tree = TRY(launch(call, instance, command));
  tracker.observe(instance, run_of(tree), true);
  return RunState{.running = true, .pid = tree.main.pid};
}

Status stop(Call& call, const InstanceRequest& request) {
  const RunDir run_dir(request.instance);
  if (!TRY(run_dir.exists())) return {};
  const FileLock lock = TRY(run_dir.lock(call));
  return end_last_tree(call, request.instance);
}

Status fence(Call& call, const FenceRequest& request) {
  const RunDir run_dir(request.instance);
  if (!request.fenced && !TRY(run_dir.exists())) return {};
  const FileLock lock = TRY(run_dir.lock(call));
  return request.fenced ? run_dir.set_fence() : run_dir.lift_fence();
}

Result<RunState> status(Call& /*call*/, const InstanceRequest& request) {
  const RunDir run_dir(request.instance);
  const bool fenced = TRY(run_dir.is_fenced());
  const std::optional<Tree> tree = TRY(last_tree(request.instance));
  if (tree && TRY(is_alive(tree->main)))
    return RunState{.running = true, .pid = tree->main.pid, .fenced = fenced};
  return RunState{.fenced = fenced,
                  .last_exit = tree && !fenced ? TRY(last_exit(request.instance, *tree)) : ""};
}

Result<StopEvidence> stop_evidence(Call& /*call*/, const EvidenceRequest& request) {
  const Instance& instance = request.instance;
  const std::optional<Tree> tree = TRY(last_tree(instance));
  const std::vector<Process> processes = TRY(list_processes());
  std::vector<Process> survivors;
  if (tree) survivors = TRY(members_among(processes, *tree));
  const std::vector<Process> strays = TRY(strays_among(processes, survivors, request));
  return with_hidden_writers({to_found_processes(survivors), to_found_processes(strays)}, processes,
                             survivors, request);
}

}  // namespace rehome::runtime
