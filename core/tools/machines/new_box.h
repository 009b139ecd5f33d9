// Plans `rehome box add`, which makes another machine a box of this deployment.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "core/tools/machines/machine.h"

namespace rehome {

struct NewBox {
  std::optional<BoxName> name;   // By default the machine's own.
  std::optional<Region> region;  // By default this box's.
  // For a store in a directory of this machine: the login by which the new box reaches it. By default that is
  // the address from which it has just been called.
  std::optional<SshLogin> way_back;
};

// The machines that the changes refer to.
struct NewBoxPlan {
  BoxName box;
  Path program;  // rehome's path on the new box.
  Machine here;
  std::unique_ptr<Machine> store_machine;  // If the store is on a third machine.
  Changes changes;
};

// It changes nothing. `machine` must outlive the plan.
Refusable<std::unique_ptr<NewBoxPlan>> plan_new_box(Task& task, const Machine& machine, const NewBox& wanted);

}  // namespace rehome
