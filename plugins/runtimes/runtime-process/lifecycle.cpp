#include "plugins/runtimes/runtime-process/lifecycle.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <thread>

#include "plugins/lib/process/helper_program.h"
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/execs.h"
#include "plugins/lib/runtime/running_app.h"
#include "plugins/lib/runtime/stop_evidence.h"
#include "plugins/lib/runtime/tree_stop.h"
#include "plugins/runtimes/runtime-process/supervisor_channel.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/os/process.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/document.h"

namespace rehome::runtime {
namespace {

Path tree_file(const Instance& instance) { return instance.run_dir / "process.json"; }

// The file means nothing after a reboot, so a start need not wait for a sync. A power loss may leave it
// blank.
Status record_tree(const Instance& instance, const Tree& tree) {
  const Path file = tree_file(instance);
  const std::string document = to_document(tree);
  const Status drafted =
      File::open(temporary_of(file), O_WRONLY | O_CREAT | O_TRUNC).and_then([&](const File& draft) {
        return draft.write_at(0, document);
      });
  // The last tree has ended. A rename that replaces a file would make ext4 write the new one out first.
  if (drafted) ::unlink(file.c_str());
  if (drafted && ::rename(temporary_of(file).c_str(), file.c_str()) == 0) return {};
  return write_json_even_if_full(file, document);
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

// What a tenant makes outside its directory, as in /tmp, is private too.
int64_t umask_of(const App& app) { return app.user_per_instance ? 077 : 022; }

// Gives the directory to the app's user if that has changed, and makes the instance's cgroup, which it
// returns. The caller holds the run directory's lock, and the app is not running.
Result<Path> prepare_surroundings(Call& call, const Instance& instance) {
  const std::vector<Path> kept = TRY(hand_over_directory(Disk(call.box().data_dir), instance));
  if (!kept.empty()) {
    call.log(
        Level::warning,
        text("{}: {} files keep their owner, as they have hard links outside its directory; the first is {}",
             instance.host, kept.size(), escape_controls(kept.front().native())));
  }
  const InstanceGroups& groups = control_groups(call);
  if (const std::string warning = groups.warning_about(instance.app); !warning.empty())
    call.log(Level::warning, text("{}: {}", instance.host, warning));
  return groups.prepare(instance);
}

// Unlike spawn(), this does not copy the agent's address space, which takes milliseconds on a box with many
// instances. The supervisor closes the descriptors that it inherits, and ignores the host argument, which is
// there to be seen in `ps`.
Result<pid_t> spawn_supervisor(const Instance& instance, const Fd& channel) {
  std::string program = helper_program(supervisor_name);
  std::string host = instance.host.str();
  const std::array<char*, 3> arguments{program.data(), host.data(), nullptr};
  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, channel.get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t settings;
  ::posix_spawnattr_init(&settings);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&settings, &signals);
  // sigfillset() leaves out the C library's own two signals, which the app would then inherit as ignored.
  std::memset(&signals, UCHAR_MAX, sizeof signals);
  ::posix_spawnattr_setsigdefault(&settings, &signals);
  ::posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error =
      ::posix_spawn(&pid, program.c_str(), &streams, &settings, arguments.data(), &arguments.back());
  ::posix_spawnattr_destroy(&settings);
  ::posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return os_error(error, "cannot run", program);
  return pid;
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
  const pid_t first = TRY(spawn_supervisor(instance, theirs));
  // The supervisor forks and its first process exits at once, so the agent has no child to reap later.
  if (int status = 0; TEMP_FAILURE_RETRY(::waitpid(first, &status, 0)) != first || status != 0)
    return waiting(Code::unavailable, "{} could not start", helper_program(supervisor_name));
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
Result<Tree> launch(Context& context, const Instance& instance, const Command& command, const Path& group) {
  const std::string boot = TRY(boot_id());
  const LaunchRequest request{.version = channel_version,
                              .arguments = command.arguments,
                              .environment = *command.environment,
                              .directory = command.directory,
                              .user = instance.app.user,
                              .log = log_file(instance),
                              .stop_timeout = instance.app.stop_timeout,
                              .mark = random_mark(),
                              .umask = umask_of(instance.app),
                              .control_group = group};
  SupervisorChannel channel = TRY(start_supervisor(instance));
  const std::optional<LaunchReply> ready = TRY(exchange(channel, request));
  if (!ready)
    return waiting(Code::unavailable, "the supervisor of {} ended before the app began", instance.host);

  Tree tree{.boot = boot,
            .supervisor = ready->supervisor,
            .main = ready->main,
            .mark = request.mark,
            .user = text("{}:{}", command.user->uid, command.user->gid)};
  const Status released = record_and_release(context, instance, tree, channel);
  if (released) return tree;
  // Wait for the supervisor to exit. Until then, the process that was to become the app would be mistaken for
  // it.
  channel.close();
  if (const auto supervisor = TRY(ProcessHandle::open(tree.supervisor)))
    supervisor->await_exit(abandon_timeout);
  return Failure(released.error());
}

Status end_last_tree(const Context& context, const Instance& instance) {
  const std::optional<Tree> tree = TRY(last_tree(instance));
  return tree ? end_tree(context, instance.host, *tree, Deadline(instance.app.stop_timeout)) : Status();
}

}  // namespace

Result<std::optional<Tree>> last_tree(const Instance& instance) {
  const std::string document = TRY(read_if_present(tree_file(instance))).value_or("");
  if (document.find_first_not_of('\0') == std::string::npos) return std::nullopt;
  Tree tree = TRY(from_document<Tree>(document, tree_file(instance).native()));
  if (tree.boot != TRY(boot_id())) return std::nullopt;
  return tree;
}

Result<Instance> as_it_runs(const Call& call, Instance instance) {
  const std::optional<Tree> tree = TRY(last_tree(instance));
  if (!tree || !TRY(is_alive(tree->main))) return instance;
  // The process's own ids are no guide, since it may have executed a setuid program.
  std::string user = tree->user;
  if (user.empty()) {
    const std::optional<struct stat> dir = TRY(inspect(instance.dir));
    if (!dir || dir->st_uid == 0) return instance;
    user = text("{}:{}", dir->st_uid, dir->st_gid);
  }
  const bool has_own_uid = is_instance_uid(Disk(call.box().data_dir), TRY(find_user(user)).uid);
  if (has_own_uid == instance.app.user_per_instance) return instance;
  instance.app.user = user;
  instance.app.user_per_instance = has_own_uid;
  return instance;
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
  const Tree tree = TRY(launch(call, instance, command, TRY(prepare_surroundings(call, instance))));
  tracker.observe(instance, run_of(tree), true);
  return RunState{.running = true, .pid = tree.main.pid};
}

Status stop(Call& call, const InstanceRequest& request) {
  const RunDir run_dir(request.instance);
  if (!TRY(run_dir.exists())) return {};
  const FileLock lock = TRY(run_dir.lock(call));
  TRY(end_execs(call, request.instance));
  TRY(end_last_tree(call, request.instance));
  control_groups(call).remove(request.instance);
  // A box may have far more sleeping instances than it could run.
  if (request.instance.app.sleep) call.state<FileUseTracker>().forget(request.instance.host);
  return {};
}

Result<ExecProgram> exec(Call& call, const ExecRequest& request) {
  const FileLock lock = TRY(RunDir(request.instance).lock(call));
  TRY(refuse_exec_if_fenced(request.instance));
  const Instance instance = TRY(as_it_runs(call, request.instance));
  Command command = TRY(command_of(instance, {}));
  command.arguments = request.command;
  ExecPlan plan = plan_of(command);
  plan.umask = umask_of(instance.app);
  plan.control_group = TRY(status(call, {instance})).running ? control_groups(call).find(instance)
                                                             : TRY(prepare_surroundings(call, instance));
  return begin_exec(request, command, plan);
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
  const bool has_commands = request.instance.app.sleep && TRY(has_running_exec(request.instance));
  if (tree && TRY(is_alive(tree->main)))
    return RunState{.running = true, .pid = tree->main.pid, .fenced = fenced, .has_commands = has_commands};
  return RunState{.fenced = fenced,
                  .last_exit = tree && !fenced ? TRY(last_exit(request.instance, *tree)) : "",
                  .has_commands = has_commands};
}

Result<StopEvidence> stop_evidence(Call& /*call*/, const EvidenceRequest& request) {
  const Instance& instance = request.instance;
  const std::optional<Tree> tree = TRY(last_tree(instance));
  const std::vector<Process> processes = TRY(list_processes());
  std::vector<Process> survivors;
  if (tree) survivors = TRY(members_among(processes, *tree));
  for (Process& member : TRY(exec_members(instance, processes))) survivors.push_back(std::move(member));
  const std::vector<Process> strays = TRY(strays_among(processes, survivors, request));
  return with_hidden_writers({to_found_processes(survivors), to_found_processes(strays)}, processes,
                             survivors, request);
}

}  // namespace rehome::runtime
