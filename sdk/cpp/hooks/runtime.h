// The runtime: how an instance's app is started, watched and stopped. What it knows is on disk or in the
// kernel, so a new agent takes over from the last, and a command sees what the agent sees.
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
  int64_t pid = 0;  // Of the app's main process.
  bool fenced = false;
  std::string
      last_exit;  // How an app that does not run has ended, such as "exit status 1", if that is known.
  REHOME_FIELDS(running, pid, fenced, last_exit)
};

struct FenceRequest {
  Instance instance;
  bool fenced = true;
  REHOME_FIELDS(instance, fenced)
};

struct FoundProcess {
  int64_t pid = 0;
  std::string name;  // The program's, with no arguments.
  REHOME_FIELDS(pid, name)
};

struct EvidenceRequest {
  Instance instance;
  std::vector<ProcessId> readers;  // rehome's own, which are no strays.
  // The files, relative to the directory, that must also be proven closed to processes which /proc hides.
  // Nothing: all that move.
  std::optional<std::vector<Path>> files;
  REHOME_FIELDS(instance, readers, files)
};

// The stop is proven when all of this is empty.
struct StopEvidence {
  // What is left of the app's process tree.
  std::vector<FoundProcess> survivors;
  // Other processes that have a database of the directory open, or any file of it open or mapped for writing.
  std::vector<FoundProcess> strays;
  // Relative paths of files that a process which cannot be named has open for writing.
  std::vector<Path> open_files;
  // Why a writer could go unseen here, as a clause; empty if none could.
  std::string blind_spot;
  REHOME_FIELDS(survivors, strays, open_files, blind_spot)
};

struct OutsidePath {
  Path path;
  std::string evidence;  // A clause such as "the app writes to it" or "the variable DB names it".
  REHOME_FIELDS(path, evidence)
};

// Whom one of an app's processes runs as.
struct AppIdentity {
  int64_t uid = 0;
  std::vector<int64_t> groups;
  bool privileged = false;  // It overrides modes and ACLs, as root does.
  bool read_only = false;   // The instance's directory is mounted read-only for it.
  REHOME_FIELDS(uid, groups, privileged, read_only)
  bool operator==(const AppIdentity&) const = default;
};

// What an app uses. No list has a path that the app's `outside` covers.
struct OutsideDatabases {
  std::vector<Path> paths;  // The databases outside its directory.
  // What else it writes or is pointed at outside, except temporary files and logs.
  std::vector<OutsidePath> others;
  std::vector<UsedDatabase> inside;
  std::vector<AppIdentity> identities;
  REHOME_FIELDS(paths, others, inside, identities)
};

struct ProbeRequest {
  Instance instance;
  Duration patience = 0ms;              // How long to keep trying; it tries once at least.
  std::vector<UsedDatabase> databases;  // What the app used on the box that it came from.
  // A periodic check of an app that has passed a full probe. It skips the search of the app's processes.
  bool health_only = false;
  REHOME_FIELDS(instance, patience, databases, health_only)
};

struct LaunchEnvironment {
  // What must agree between boxes: the app's `env` with its placeholders unfilled, the env file, the
  // settings and the instance key, composed. Nothing that `box_env` or the box itself decides is here.
  Variables variables;
  // The names that `box_env` sets, which may differ between boxes.
  std::vector<std::string> box_variables;
  REHOME_FIELDS(variables, box_variables)
};

struct PostRequest {
  Instance instance;
  std::string path;
  TimerName timer;
  Time due;
  REHOME_FIELDS(instance, path, timer, due)
};

struct PortWatchRequest {
  Instance instance;
  bool begin = false;  // True before the app is started. False ends the watch, and asks what it saw.
  REHOME_FIELDS(instance, begin)
};

struct PortUse {
  bool unused = false;  // It is certain that nothing has listened on the port since the watch began.
  REHOME_FIELDS(unused)
};

struct BuildName {
  std::string build;  // Empty for an app with no `version` command.
  REHOME_FIELDS(build)
};

struct RuntimeWarnings {
  std::vector<std::string> warnings;  // Each a sentence.
  // Why the app could be started here past its fence, as a clause; empty if it could not. It blocks moves.
  std::string unguarded;
  bool runs_past_fence = false;  // This box has stopped and fenced it, and something has started it again.
  // Why a start would fail here even with the data in place, as a sentence; empty if no reason is known.
  std::string cannot_start;
  REHOME_FIELDS(warnings, unguarded, runs_past_fence, cannot_start)
};

namespace hooks {

inline constexpr Hook<InstanceRequest, RunState> runtime_start{
    "runtime.start", trait::safety | trait::effect,
    "Starts the app unless it runs already; fails with forbidden while the instance is fenced."};
inline constexpr Hook<InstanceRequest> runtime_stop{
    "runtime.stop", trait::safety | trait::effect | trait::bulk,
    "Ends the app's whole process tree, politely until `stop_timeout`, and no other process."};
inline constexpr Hook<InstanceRequest, RunState> runtime_status{
    "runtime.status", trait::safety,
    "Says, cheaply and without changing anything, whether the app runs or is fenced."};
inline constexpr Hook<FenceRequest> runtime_fence{"runtime.fence", trait::safety | trait::effect,
                                                  "Sets or lifts the durable ban on starting the instance."};
inline constexpr Hook<EvidenceRequest, StopEvidence> runtime_stop_evidence{
    "runtime.stop_evidence", trait::safety,
    "Names every process that could still write to the instance's data, and signals none."};
inline constexpr Hook<InstanceRequest, OutsideDatabases> runtime_outside_databases{
    "runtime.outside_databases", 0,
    "Names the SQLite databases that the app uses, outside its directory and in it, and its other outside "
    "paths."};
inline constexpr Hook<InstanceRequest> runtime_observe{
    "runtime.observe", 0,
    "Begins to note which files the running app writes, for runtime.outside_databases; it is cheap."};
inline constexpr Hook<ProbeRequest> runtime_probe{"runtime.probe", trait::bulk,
                                                  "Is ok once the app passes its health check; waits if it "
                                                  "has not yet, and fails if it has exited, uses a database "
                                                  "outside its directory, or ignores one that moved."};
inline constexpr Hook<InstanceRequest, LaunchEnvironment> runtime_environment{
    "runtime.environment", trait::safety, "Composes the variables that the app would be started with."};
inline constexpr Hook<PostRequest> runtime_post{"runtime.post", 0,
                                                "Fires a timer as an HTTP POST; waits only if the app "
                                                "certainly did not get it, and fails unless it answers 2xx."};
inline constexpr Hook<InstanceRequest, RuntimeWarnings> runtime_check{
    "runtime.check", 0,
    "Says what an operator should mend, such as a service that could start past its fence."};
inline constexpr Hook<PortWatchRequest, PortUse> runtime_watch_port{
    "runtime.watch_port", 0,
    "Begins or ends a watch that can prove that an app never listened, so that no client reached it."};
inline constexpr Hook<InstanceRequest, BuildName> runtime_version{
    "runtime.version", 0, "Names the build that would run here, by the app's `version` command."};

}  // namespace hooks
}  // namespace rehome
