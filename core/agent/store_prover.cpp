#include "core/agent/store_prover.h"

#include "core/moves/store_proof.h"

namespace rehome {
namespace {

constexpr Duration wait_for_first_proofs = 2s;

}  // namespace

void StoreProver::start() {
  if (!switchboard_.current()->config().box.store.starts_with("file://")) return;
  follower_ = std::jthread([this](const std::stop_token& stop) { follow(stop); });
  leader_ = std::jthread([this](const std::stop_token& stop) { lead(stop); });
  if (heartbeat_.has_joined()) has_led_.sleep({}, wait_for_first_proofs);
}

// A box that joins later leads its own proofs, so this thread can end.
void StoreProver::lead(const std::stop_token& stop) {
  Waker never;
  while (!heartbeat_.has_joined() && !stop.stop_requested()) never.sleep(stop, 1s);
  for (Backoff retries(1s, 10min); !stop.stop_requested(); never.sleep(stop, retries.next())) {
    const bool is_done = lead_missing_proofs(Pass(switchboard_, stop).task()).value_or(false);
    has_led_.wake();
    if (is_done) return;
  }
}

Result<bool> StoreProver::lead_missing_proofs(Task& task) const {
  const BoxInfo& box = task.wiring().config().box;
  bool is_done = true;
  for (const FleetEntry& other : TRY(partners_for_proof(task, box))) {
    const std::optional<StoreProof> known = TRY(read_store_proof(task, box.name, disk_, other));
    if (known && known->flaw.empty()) continue;
    const Result<StoreProof> proof = lead_store_proof(task, box.name, disk_, other);
    TRY(task.carry_on());
    is_done = is_done && proof;
    if (!proof) {
      task.log(Level::warning, text("the store is not yet proven with box {}: {}", other.box, proof.error()));
    } else if (!proof->flaw.empty()) {
      task.log(Level::error, describe_flaw(*proof, box.name, other.box));
    }
  }
  return is_done;
}

void StoreProver::follow(const std::stop_token& stop) {
  for (; !stop.stop_requested(); invited_.sleep(stop, Task::no_deadline)) {
    Pass pass(switchboard_, stop);
    const BoxInfo& box = pass.task().wiring().config().box;
    // An outage of the store is logged by the heartbeat.
    if (heartbeat_.has_joined() && can_prove_store(pass.task(), box))
      static_cast<void>(follow_store_proofs(pass.task(), box.name));
  }
}

}  // namespace rehome
