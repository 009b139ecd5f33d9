// The agent's part in the proofs of a directory store, which core/protocol/store_proof.h describes.
#pragma once

#include <thread>

#include "core/agent/heartbeat.h"

namespace rehome {

// Has one thread that leads the proofs which this box still lacks, and one that answers other boxes.
class StoreProver {
 public:
  StoreProver(const CurrentWiring& current_wiring, const Heartbeat& heartbeat, DiskId disk)
      : wiring_(current_wiring), heartbeat_(heartbeat), disk_(std::move(disk)) {}

  // Waits a moment for the first proofs, so that a move can begin as soon as the agent is ready.
  void start();
  // Says that the store has changed, and may hold an invitation.
  void look_for_invitations() { invited_.wake(); }

 private:
  void lead(const std::stop_token& stop);
  // Says whether every box that could take part has done so.
  Result<bool> lead_missing_proofs(Task& task) const;
  void follow(const std::stop_token& stop);

  const CurrentWiring& wiring_;
  const Heartbeat& heartbeat_;
  DiskId disk_;
  Waker invited_;
  Waker has_led_;
  std::jthread leader_;
  std::jthread follower_;
};

}  // namespace rehome
