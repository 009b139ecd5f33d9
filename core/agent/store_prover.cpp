#include "core/agent/store_prover.h"

#include <future>

#include "core/protocol/store_proof.h"

namespace rehome {
namespace {

constexpr Duration wait_for_first_proofs = 2s;

}  // namespace

void StoreProver::start() {
  if (!wiring_.current()->config().box.store.starts_with("file://")) return;
  follower_ = std::jthread([this](const std::stop_token& stop) { follow(stop); });
  leader_ = std::jthread([this](const std::stop_token& stop) { lead(stop); });
  if (heartbeat_.has_joined()) has_led_.sleep({}, wait_for_first_proofs);
}

// A box that joins later leads its own proofs, so this thread can end.
void StoreProver::lead(const std::stop_token& stop) {
  Waker never;
  while (!heartbeat_.has_joined() && !stop.stop_requested()) never.sleep(stop, 1s);
  for (Backoff retries(1s, 10min); !stop.stop_requested(); never.sleep(stop, retries.next())) {
    const bool is_done = lead_missing_proofs(ScopedTask(wiring_, stop).task()).value_or(false);
    has_led_.wake();
    if (is_done) return;
  }
}

Result<bool> StoreProver::lead_missing_proofs(Task& task) const {
  const BoxInfo& box = task.wiring().config().box;
  // The proofs run in parallel, so that a box which has just died does not delay those with the others.
  std::map<BoxName, std::future<Result<StoreProof>>> running;
  for (const FleetEntry& other : TRY(partners_for_proof(task, box))) {
    const std::optional<StoreProof> known = TRY(read_store_proof(task, box.name, disk_, other));
    if (known && known->flaw.empty()) continue;
    running[other.box] = std::async(std::launch::async, [this, &task, &box, other] {
      return lead_store_proof(task, box.name, disk_, other);
    });
  }
  bool is_done = true;
  for (auto& [partner, result] : running) {
    const Result<StoreProof> proof = result.get();
    TRY(task.check_not_cancelled());
    is_done = is_done && proof;
    if (!proof) {
      task.log(Level::warning, text("the store is not yet proven with box {}: {}", partner, proof.error()));
    } else if (!proof->flaw.empty()) {
      task.log(Level::error, describe_flaw(*proof, box.name, partner));
    }
  }
  return is_done;
}

void StoreProver::follow(const std::stop_token& stop) {
  for (; !stop.stop_requested(); invited_.sleep(stop, Task::no_deadline)) {
    ScopedTask scoped(wiring_, stop);
    const BoxInfo& box = scoped.task().wiring().config().box;
    // An outage of the store is logged by the heartbeat.
    if (heartbeat_.has_joined() && can_prove_store(scoped.task(), box))
      static_cast<void>(follow_store_proofs(scoped.task(), box.name));
  }
}

}  // namespace rehome
