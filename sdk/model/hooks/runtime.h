// The runtime: how an instance's app is started, watched and stopped. What it knows is on disk or in the
// kernel, so a new agent takes over from the last, and a command sees what the agent sees.
#pragma once

#include "sdk/model/app.h"
#include "sdk/model/hook.h"
#include "sdk/model/process_id.h"

namespace rehome {

struct InstanceRequest {
  Instance instance;
  REHOME_FIELDS(instance)
};

struct RunState {
  bool running = false;
  int64_t pid = 0;  // Of the app's main process.
  bool fenced = false;
  REHOME_FIELDS(running, pid, fenced)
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
  REHOME_FIELDS(instance, readers)
};

// The stop is proven when both lists are empty.
struct StopEvidence {
  // What is left of the app's process tree.
  std::vector<FoundProcess> survivors;
  // Other processes that have a database of the directory open, or any file of it open or mapped for writing.
  std::vector<FoundProcess> strays;
  REHOME_FIELDS(survivors, strays)
};

struct OutsideDatabases {
  std::vector<Path> paths;
  REHOME_FIELDS(paths)
};

struct ProbeRequest {
  Instance instance;
  Duration patience = 0ms;  // How long to keep trying; it tries once at least.
  REHOME_FIELDS(instance, patience)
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

struct BuildName {
  std::string build;  // Empty for an app with no `version` command.
  REHOME_FIELDS(build)
};

struct RuntimeWarnings {
  std::vector<std::string> warnings;  // Each a sentence.
  REHOME_FIELDS(warnings)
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
    "Names the SQLite databases that the app has open outside its directory, except those that `outside` "
    "lists."};
inline constexpr Hook<ProbeRequest> runtime_probe{"runtime.probe", trait::bulk,
                                                  "Is ok once the app passes its health check; waits if it "
                                                  "has not yet, and fails if it has exited or has a "
                                                  "database open outside its directory."};
inline constexpr Hook<InstanceRequest, LaunchEnvironment> runtime_environment{
    "runtime.environment", 0, "Composes the variables that the app would be started with."};
inline constexpr Hook<PostRequest> runtime_post{"runtime.post", 0,
                                                "Fires a timer as an HTTP POST; waits only if the app "
                                                "certainly did not get it, and fails unless it answers 2xx."};
inline constexpr Hook<InstanceRequest, RuntimeWarnings> runtime_check{
    "runtime.check", 0,
    "Says what an operator should mend, such as a service that could start past its fence."};
inline constexpr Hook<InstanceRequest, BuildName> runtime_version{
    "runtime.version", 0, "Names the build that would run here, by the app's `version` command."};

}  // namespace hooks
}  // namespace rehome
