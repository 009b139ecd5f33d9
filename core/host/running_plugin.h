// A plugin that runs in a helper process, which is replaced when it is lost.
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

// The waits double from a quarter of a second to half a minute.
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

class InProcessPlugin {
 public:
  // `plugin` has passed `describe`.
  static Result<std::unique_ptr<InProcessPlugin>> start(const rehome_plugin& plugin,
                                                        const HostServices& services, const Value& setup);
  InProcessPlugin(const rehome_plugin& plugin, void* state);
  InProcessPlugin(const InProcessPlugin&) = delete;
  InProcessPlugin& operator=(const InProcessPlugin&) = delete;
  // Stops the plugin.
  ~InProcessPlugin();

  Result<Value> call(const HostServices& services, std::string_view hook, const Value& args,
                     const Streams& streams);

 private:
  const rehome_plugin& plugin_;
  void* state_;
  std::unordered_map<std::string_view, const rehome_hook*> hooks_;
  std::recursive_timed_mutex one_at_a_time_;
};

// Each helper loads the same bytes, and is started with the same setup.
class IsolatedPlugin {
 public:
  // `log` takes what the plugin says when it stops.
  IsolatedPlugin(const std::string& name, Path plugin_dir, Variables environment,
                 std::shared_ptr<Library> library, std::shared_ptr<Log> log);
  IsolatedPlugin(const IsolatedPlugin&) = delete;
  IsolatedPlugin& operator=(const IsolatedPlugin&) = delete;
  // Stops the plugin, and gives it two seconds for that.
  ~IsolatedPlugin();

  // One thread takes these three in order, and may give up between them.
  Result<Description> load(const HostServices& services);
  Result<CheckedConfig> fit(const HostServices& services, const ResolvedConfig& config);
  Status start(const HostServices& services, Value setup);

  // From any thread, once it has started. Calls take turns.
  Result<Value> call(const HostServices& services, const char* hook, const Value& args,
                     const Streams& streams);
  // Whether its last call lost it its helper.
  bool is_down() const { return down_; }

 private:
  Status restart_helper(const HostServices& services);

  std::string subject_;
  Path plugin_dir_;
  Variables environment_;
  std::shared_ptr<Library> library_;
  std::shared_ptr<Log> log_;
  std::optional<Value> setup_;
  std::timed_mutex turn_;
  std::unique_ptr<HelperProcess> helper_;
  RestartBackoff backoff_;
  std::atomic<bool> down_ = false;
};

}  // namespace rehome
