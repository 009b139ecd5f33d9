// A simulated machine with a real agent on it.
#pragma once

#include <deque>
#include <stop_token>

#include "core/config/config.h"
#include "tests/sim/machine/scheduler.h"

namespace rehome::sim {

inline const HostName host = HostName::parse("acme.example.com").value();
inline const AppName app_name = AppName::parse("ledger").value();

// Where an agent or an operator is when a fault may strike.
enum class Moment { fault_point, store_call, file_read, file_change, file_growth };

struct Edge;

// The app's settings in a story about sleep. Without `after`, it never sleeps.
struct SleepConfig {
  Duration after = 0ms;
  std::optional<Duration> evict_after;
  std::optional<Duration> replication;
};

// A client's write, which an edge has passed to the app. Its address is woken with the answer.
struct AppRequest {
  Micros work{0};
  bool is_answered = false;
};

struct Box {
  // Its disk gets a config, and the key.
  Box(const std::string& name, std::string own_settings, Duration apps_soak, const std::string& key_file);

  // Makes the app one that has a program and a port, and puts it behind an edge.
  void install_app();
  // Gives that app these settings. An agent that runs is reloaded.
  void configure(const SleepConfig& config);

  const std::string& name() const { return machine.name; }
  bool runs_agent() const { return agent != nullptr && agent->is_alive; }
  bool runs_app() const { return app != nullptr && app->is_alive; }
  bool listens_on(int64_t port) const {
    return runs_app() && app_is_up && !app_is_told_to_stop && port == app_port;
  }
  // Null if there is nothing. No process sees this look, and no fault strikes it.
  Inode* peek(std::string_view path_in_data_dir);
  Inode* peek_data() { return peek(text("instances/{}/data", host)); }
  bool has_unsynced_data();
  // The instance's directory becomes a mount point, with all that it holds.
  void mount_volume();
  // As an operator does with a copy that differs from the seal.
  void set_copy_aside();

  // Switches it on if it is off, and starts its agent if that does not run.
  void start();
  void end_agent() const;
  void kill_agent() const;
  void kill_app() const;
  void cut_power();

  Machine machine;
  std::string settings;
  Duration soak;
  bool is_on = false;
  bool is_kept_off = false;  // start() does nothing.
  Process* agent = nullptr;
  std::stop_source agent_end;
  Process* app = nullptr;
  bool app_is_up = false;
  bool app_is_told_to_stop = false;
  // Since the app last started: whether a record has asked for its stop, and evidence has shown it.
  bool was_asked_to_stop = false;
  bool has_proven_stop = false;
  // Since then too: a power loss has undone what the app left unsynced when it was killed.
  bool has_lost_unsynced = false;

  // These are only for a story about sleep.
  std::shared_ptr<Edge> edge;  // Null while none runs.
  char doorbell = 0;           // Its address is woken when the edge or the config needs the agent.
  bool has_new_config = false;
  bool lets_app_sleep = false;
  bool has_lacked_sleep = false;  // A config that did not let the app sleep may have been in force.
  int64_t app_port = 0;
  std::deque<std::shared_ptr<AppRequest>> inbox;  // Its address is woken with each request.
  Micros last_used{0};                            // When the app last had a request through this edge.
  bool is_waking = false;

  Duration clock_offset = 0ms;
  Micros unsteady_until{0};
  int unsteady_readings = 0;
  Micros cut_off_until{0};
  Micros unreliable_until{0};
  Micros disk_full_until{0};
  Micros sick_until{0};
  Micros stray_until{0};

  // When the last fault ends that excuses the box from serving, and the last that keeps it from the store.
  Micros own_faults_end{0};
  Micros store_faults_end{0};
  bool may_have_sealed = false;  // Since the app last started here.
};

// Of the calling process's box.
Result<Config> load_own_config();

}  // namespace rehome::sim
