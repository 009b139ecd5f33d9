// Helpers for the cases that call a plugin's hooks directly, on one scratch box with no agent. It also
// prepares and empties the store for every case that writes to one.
#pragma once

#include "core/host/wiring.h"
#include "core/tools/contracts/contract.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome::contracts {

// A box's hooks, as one process has them. A second one for the same config starts each plugin anew, as a
// command or a restarted agent would.
class BoxHooks {
 public:
  explicit BoxHooks(Config config) : wiring_(std::move(config)), task_(wiring_) {}

  Wiring& wiring() { return wiring_; }
  Task& task() { return task_; }

 private:
  Wiring wiring_;
  Task task_;
};

// Creates the trial's store if need be, and runs `work` on it. The case cannot be run unless the store is
// empty, so a real deployment's is never written to. Afterwards it is emptied again. No plugin of `config` is
// running in this process while `work` begins.
Status with_empty_store(Trial& trial, const Config& config, const std::function<Status()>& work);

// Lays out the trial's fleet, starts no agent, and runs `work` with the config of its first box.
Status on_lone_box(Trial& trial, const std::function<Status(const Config&)>& work);

// Records an obstacle if the sample app is not installed.
Status require_sample_program(Trial& trial);

// Returns the sample's instance, with the paths and the port that it has on the box.
Instance sample_instance(const Config& config);
// Returns a moment of a live move from this box, and creates the instance's directory.
Result<MoveMoment> sample_moment(const Config& config);

}  // namespace rehome::contracts
