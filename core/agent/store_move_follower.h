// The agent's part in `rehome store move`, which core/protocol/store_move.h describes.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"

namespace rehome {

// Makes this box use `url` in place of the store in its config, from the next load of that on.
Status redirect_store(const Config& config, const std::string& url);

// Only the agent's main loop calls note_announcement().
class StoreMoveFollower {
 public:
  // `agent` is woken once the store has moved.
  StoreMoveFollower(const CurrentWiring& current_wiring, Waker& agent)
      : wiring_(current_wiring), agent_(agent) {}

  // Takes the announcement's stamp in a listing. A new one is dealt with on another thread.
  void note_announcement(const std::string& stamp);
  // Whether the agent has to start anew, with the new store.
  bool has_moved() const { return has_moved_; }

 private:
  Status follow(Task& task);

  const CurrentWiring& wiring_;
  Waker& agent_;
  std::string stamp_;
  std::atomic<bool> has_moved_ = false;
  std::jthread thread_;
};

}  // namespace rehome
