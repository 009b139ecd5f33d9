// One try at bringing a plugin up: where it runs, whether its config fits, and its start.
#pragma once

#include <stop_token>

#include "core/host/isolated.h"
#include "core/host/resident.h"

namespace rehome {

// All that a start takes, as copies.
struct LaunchPlan {
  std::string name;
  PluginEntry entry;
  ResolvedConfig config;
  Result<Variables> environment;  // Of its helper.
  BoxInfo box;
  Path plugin_dir;
  std::set<std::string, std::less<>> wired;  // Hooks, going by the config alone.
  std::shared_ptr<Log> log;
  std::shared_ptr<const Secrets> secrets;

  // If so, only a helper may load it until its hooks are known.
  bool may_isolate() const {
    return entry.isolation ? entry.isolation == Isolation::process : !entry.bundled;
  }
};

struct PluginLaunch {
  Status outcome;
  std::vector<Mismatch> mismatches;  // Of its config.
  std::shared_ptr<Library> library;
  std::optional<Description> description;
  bool isolates = false;
  bool is_final = false;  // It runs, or would fail again, or has had its one start in this process.
  // After an ok outcome, one of the two.
  std::unique_ptr<Resident> resident;
  std::unique_ptr<Isolated> isolated;
};

PluginLaunch launch_plugin(const LaunchPlan& plan, const std::stop_token& stop);

}  // namespace rehome
