// The runtime hooks, which start, watch and stop an instance's app. The agent, the roles and some commands
// call them. docs/apps.md describes the behaviour that operators see.
//
// A provider keeps the state of the app and of its fence on disk or in the kernel, and not in memory. So apps
// outlive the agent, a new agent takes over from the last one, and a command sees what the agent sees.
//
// Calls may overlap, also for one instance: the agent checks an app's health while a role stops it. A
// provider must serialise runtime.start, runtime.stop and runtime.fence for each instance, across processes
// too, so that no start can slip past a fence.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

struct InstanceRequest {
  Instance instance;
  REHOME_FIELDS(instance)
};

struct RunState {
  bool running = false;
  int64_t pid = 0;      // The app's main process, or 0 if that is not known.
  bool fenced = false;  // Starting the app is banned on this box.
  // If the app is not running: how it ended, such as "exit status 1", if that is known.
  std::string last_exit;
  // For an app with `sleep`: a command of `rehome instance exec` is running, which a stop would end.
  bool has_commands = false;
  REHOME_FIELDS(running, pid, fenced, last_exit, has_commands)
};

struct FenceRequest {
  Instance instance;
  bool fenced = true;  // True sets the fence, and false lifts it.
  REHOME_FIELDS(instance, fenced)
};

struct FoundProcess {
  int64_t pid = 0;
  std::string name;  // The program's name, without its arguments, which may hold secrets.
  REHOME_FIELDS(pid, name)
};

struct EvidenceRequest {
  Instance instance;
  std::vector<ProcessId> readers;  // rehome's own read-only processes, which do not count as strays.
  // The files, relative to the directory, that must also be proven closed by processes which /proc hides.
  // Unset means all files that move.
  std::optional<std::vector<Path>> files;
  REHOME_FIELDS(instance, readers, files)
};

// Everything that could still write to an instance's data. The stop is proven when all fields are empty.
struct StopEvidence {
  std::vector<FoundProcess> survivors;  // What is left of the app's process tree.
  // Other processes that have one of the directory's databases open, or any of its files open or mapped for
  // writing.
  std::vector<FoundProcess> strays;
  // The relative paths of files that are open for writing in a process which cannot be identified.
  std::vector<Path> open_files;
  std::string blind_spot;  // Why a writer could go unnoticed on this box, as a clause. Empty if none could.
  REHOME_FIELDS(survivors, strays, open_files, blind_spot)
};

// A path outside the instance's directory that the app appears to use.
struct OutsidePath {
  Path path;
  std::string evidence;  // A clause such as "the app writes to it" or "the variable DB names it".
  REHOME_FIELDS(path, evidence)
};

// The credentials of one of an app's processes.
struct AppIdentity {
  int64_t uid = 0;
  std::vector<int64_t> groups;
  bool privileged = false;  // The process overrides modes and ACLs, as root does.
  bool read_only = false;   // The instance's directory is mounted read-only for the process.
  REHOME_FIELDS(uid, groups, privileged, read_only)
  bool operator==(const AppIdentity&) const = default;
};

// The files that an app uses. Paths that the app's `outside` setting covers are left out.
struct OutsideDatabases {
  std::vector<Path> paths;  // The databases outside its directory, which block a move.
  // Other outside paths that it writes to or is configured with, except temporary files and logs.
  std::vector<OutsidePath> others;
  std::vector<UsedDatabase> inside;     // The databases in its directory.
  std::vector<AppIdentity> identities;  // The users that its processes run as.
  REHOME_FIELDS(paths, others, inside, identities)
};

struct ProbeRequest {
  Instance instance;
  Duration patience = 0ms;              // How long to keep trying. At least one attempt is made.
  std::vector<UsedDatabase> databases;  // The databases that the app used on the box that it came from.
  // For the periodic check of an app that has passed a full probe. It skips the inspection of the app's
  // processes.
  bool health_only = false;
  REHOME_FIELDS(instance, patience, databases, health_only)
};

struct LaunchEnvironment {
  // The variables that must agree between boxes: the app's `env` with its placeholders unfilled, combined
  // with the env file, the settings and the instance key. It has nothing that `box_env` or the box itself
  // determines.
  Variables variables;
  // The names that `box_env` sets, whose values may differ between boxes.
  std::vector<std::string> box_variables;
  REHOME_FIELDS(variables, box_variables)
};

struct PostRequest {
  Instance instance;
  std::string path;  // The path to post to.
  TimerName timer;   // Sent in the header Rehome-Timer.
  Time due;          // Sent in the header Rehome-Due.
  REHOME_FIELDS(instance, path, timer, due)
};

struct PortWatchRequest {
  Instance instance;
  // True begins the watch, before the app is started. False ends it, and asks what it saw.
  bool begin = false;
  REHOME_FIELDS(instance, begin)
};

struct PortUse {
  // True only if it is certain that nothing has listened on the port since the watch began.
  bool unused = false;
  REHOME_FIELDS(unused)
};

struct BuildName {
  std::string build;  // Empty if the app has no `version` command.
  REHOME_FIELDS(build)
};

// The name of the part that is the program. A move needs --allow-upgrade if that differs.
constexpr const char* program_part = "the program";

struct RuntimeWarnings {
  std::vector<std::string> warnings;  // One sentence each.
  // Why something could start the app here despite its fence, as a clause, or empty if nothing could. It
  // blocks moves.
  std::string unguarded;
  bool runs_past_fence = false;  // This box stopped and fenced the app, and something has started it again.
  // Why a start would fail here even with the data in place, as a sentence. Empty if no reason is known.
  std::string cannot_start;
  // What a service runs with that does not move, such as its unit and its config files: a digest of each, by
  // a name for people. A move shows those that differ between its boxes.
  std::map<std::string, std::string> parts;
  REHOME_FIELDS(warnings, unguarded, runs_past_fence, cannot_start, parts)
};

namespace hooks {

// It returns once the app is started, and does not wait until it is healthy. The caller decides whether this
// box may run the instance; the runtime checks only the fence.
inline constexpr Hook<InstanceRequest, RunState> runtime_start{
    "runtime.start", trait::safety | trait::effect,
    "Starts the app, unless it is running already. Fails with forbidden while the instance is fenced."};

// It blocks until the processes have ended, and waits if one survives being killed. An ok is not proof of the
// stop: only runtime.stop_evidence is.
inline constexpr Hook<InstanceRequest> runtime_stop{
    "runtime.stop", trait::safety | trait::effect | trait::bulk,
    "Stops the app's whole process tree, and no other process. It asks the app to exit, and kills it after "
    "`stop_timeout`. Succeeds if the app is not running."};

inline constexpr Hook<InstanceRequest, RunState> runtime_status{
    "runtime.status", trait::safety,
    "Returns whether the app is running and whether it is fenced. It must be cheap, and changes nothing."};

// It does not stop an app that is running.
inline constexpr Hook<FenceRequest> runtime_fence{
    "runtime.fence", trait::safety | trait::effect,
    "Sets or lifts the fence, a ban on starting the instance on this box. The change is durable on ok."};

// The guarantee of a single writer depends on this answer. A provider that cannot see every writer must say
// so in `blind_spot`.
inline constexpr Hook<EvidenceRequest, StopEvidence> runtime_stop_evidence{
    "runtime.stop_evidence", trait::safety,
    "Lists every process that could still write to the instance's data, and signals none of them."};

inline constexpr Hook<InstanceRequest, OutsideDatabases> runtime_outside_databases{
    "runtime.outside_databases", 0,
    "Lists the SQLite databases that the app uses, both outside its directory and in it, and the other "
    "outside paths that it uses."};

// What it records may be kept in memory, and lost when the agent ends.
inline constexpr Hook<InstanceRequest> runtime_observe{
    "runtime.observe", 0,
    "Begins to record which files the running app writes, for runtime.outside_databases. It must be cheap."};

inline constexpr Hook<ProbeRequest> runtime_probe{
    "runtime.probe", trait::bulk,
    "Succeeds once the app passes its health check. Waits if it has not passed within `patience`. Fails if "
    "the app has exited, uses a database outside its directory, or ignores one that was moved."};

// The answer holds secrets, so callers store only keyed hashes of it.
inline constexpr Hook<InstanceRequest, LaunchEnvironment> runtime_environment{
    "runtime.environment", trait::safety,
    "Returns the variables that the app would be started with, except those that depend on the box."};

// A `wait` is retried, so it must not be returned for a request that the app may have acted on.
inline constexpr Hook<PostRequest> runtime_post{
    "runtime.post", trait::once,
    "Fires a timer as an HTTP POST to the app. Waits only if the app certainly did not receive it, and fails "
    "unless the app answers with a 2xx status."};

inline constexpr Hook<InstanceRequest, RuntimeWarnings> runtime_check{
    "runtime.check", 0,
    "Reports what an operator should fix, such as a service that could be started despite its fence."};

// A rollback may then give up the target's writes. On any doubt, as after a restart of the agent, `unused`
// must be false.
inline constexpr Hook<PortWatchRequest, PortUse> runtime_watch_port{
    "runtime.watch_port", trait::once,
    "Begins or ends a watch on the app's port, which can prove that the app never listened and so that no "
    "client reached it."};

inline constexpr Hook<InstanceRequest, BuildName> runtime_version{
    "runtime.version", 0,
    "Returns the name of the build that would run here, from the app's `version` command. Fails if that "
    "command fails or prints nothing."};

}  // namespace hooks
}  // namespace rehome
