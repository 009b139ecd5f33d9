// The agent's part in proving that a directory store is really shared. Each pair of boxes tests once that
// both see the same locks and each other's writes, and no instance moves between them until they have.
// core/protocol/store_proof.h has the test itself.
#pragma once

#include <thread>

#include "core/agent/heartbeat.h"

namespace rehome {

// Has two threads, which run until it is destroyed. One leads the proofs that this box still lacks, and the
// other takes part in those that other boxes lead.
class StoreProver {
 public:
  StoreProver(const CurrentWiring& current_wiring, const Heartbeat& heartbeat, DiskId disk)
      : wiring_(current_wiring), heartbeat_(heartbeat), disk_(std::move(disk)) {}

  // Starts the threads if the control store is a directory. It waits up to two seconds for the first proofs,
  // so that a move can begin as soon as the agent is ready.
  void start();
  // Call this when the store has changed, since another box may have invited this one. Any thread may call
  // it.
  void look_for_invitations() { invited_.wake(); }

 private:
  void lead(const std::stop_token& stop);
  // Returns whether every box that could take part has done so.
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
