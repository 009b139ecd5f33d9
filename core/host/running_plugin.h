// The two ways in which a started plugin runs: in this process, or in a helper process. Plugin (plugin.h)
// chooses between them. Inside a helper, the plugin is in turn an InProcessPlugin.
#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "core/host/description.h"
#include "core/host/helper_process.h"
#include "core/host/host_api.h"
#include "core/host/library.h"
#include "core/host/log.h"
#include "sdk/cpp/base/time.h"

namespace rehome {

// Says when to retry a plugin that keeps failing. The waits double from 250 ms to 30 s. Not thread-safe.
class RestartBackoff {
 public:
  bool is_due() const { return next_try_.passed(); }
  void note_failure() {
    wait_ = std::clamp<Duration>(2 * wait_, 250ms, 30s);
    next_try_ = Deadline(wait_);
  }
  void note_success() { wait_ = 0ms; }

 private:
  Duration wait_ = 0ms;
  Deadline next_try_;
};

// A started plugin in this process, which may be the agent, a command or a helper.
class InProcessPlugin {
 public:
  // Calls the plugin's `start` with `setup`, an encoded Setup. `plugin` must have passed `describe`.
  static Result<std::unique_ptr<InProcessPlugin>> start(const rehome_plugin& plugin,
                                                        const HostServices& services, const Value& setup);
  InProcessPlugin(const rehome_plugin& plugin, void* state);
  InProcessPlugin(const InProcessPlugin&) = delete;
  InProcessPlugin& operator=(const InProcessPlugin&) = delete;
  // Calls the plugin's `stop`. No call may be in progress.
  ~InProcessPlugin();

  // Calls the handler of `hook`. Any thread may call this. Unless the plugin is REHOME_REENTRANT, it waits
  // for other threads' calls, and fails with Code::cancelled if its time runs out first.
  Result<Value> call(const HostServices& services, const char* hook, const Value& args,
                     const Streams& streams);
  // Runs the plugin's background service, which it must have, until that returns.
  Status serve(const HostServices& services);

 private:
  const rehome_plugin& plugin_;
  void* state_;
  std::unordered_map<std::string_view, const rehome_hook*> hooks_;
  // Held during each call to a plugin that is not re-entrant. It is recursive because a handler may call a
  // hook that the same plugin serves.
  std::recursive_timed_mutex one_at_a_time_;
};

// A plugin in a helper process. If the helper crashes or is killed, a later call launches another, which
// loads the same bytes and is started with the same setup.
class IsolatedPlugin {
 public:
  // `log` receives what the plugin logs while it stops.
  IsolatedPlugin(const std::string& name, Path plugin_dir, Variables environment,
                 std::shared_ptr<Library> library, std::shared_ptr<Log> log);
  IsolatedPlugin(const IsolatedPlugin&) = delete;
  IsolatedPlugin& operator=(const IsolatedPlugin&) = delete;
  // Stops the plugin, and kills its helper if that takes more than two seconds.
  ~IsolatedPlugin();

  // These launch the helper and load the library, check the config against its schema, and start the plugin.
  // One thread calls them in this order, and may stop after any of them.
  Result<Description> load(const HostServices& services);
  Result<CheckedConfig> fit(const HostServices& services, const ResolvedConfig& config);
  Status start(const HostServices& services, Value setup);

  // Calls the handler of `hook`. Any thread may call this after `start` has succeeded, and calls run one at a
  // time. If the helper is lost during the call, the outcome is unknown. While a restart is not yet due, the
  // outcome is wait.
  Result<Value> call(const HostServices& services, const char* hook, const Value& args,
                     const Streams& streams);
  // Returns true if the last call lost the helper, or could not restart it.
  bool is_down() const { return down_; }

 private:
  Status restart_helper(const HostServices& services);

  std::string subject_;
  Path plugin_dir_;
  Variables environment_;
  std::shared_ptr<Library> library_;
  std::shared_ptr<Log> log_;
  std::optional<Value> setup_;
  std::timed_mutex turn_;  // Once the plugin has started, this guards setup_, helper_ and backoff_.
  std::unique_ptr<HelperProcess> helper_;
  RestartBackoff backoff_;
  std::atomic<bool> down_ = false;
};

}  // namespace rehome
