// A simulated machine with a real agent on it.
#pragma once

#include <stop_token>

#include "core/config/config.h"
#include "tests/sim/machine/scheduler.h"

namespace rehome::sim {

inline const HostName host = HostName::parse("acme.example.com").value();
inline const AppName app_name = AppName::parse("ledger").value();

// Where an agent or an operator is when a fault may strike.
enum class Moment { fault_point, store_call, file_read, file_change, file_growth };

struct Box {
  // Its disk gets a config, and the key.
  Box(const std::string& name, const std::string& settings, const std::string& key_file);

  const std::string& name() const { return machine.name; }
  bool runs_agent() const { return agent != nullptr && agent->is_alive; }
  bool runs_app() const { return app != nullptr && app->is_alive; }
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
  bool is_on = false;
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
