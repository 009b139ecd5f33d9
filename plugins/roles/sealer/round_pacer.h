// When a live move has sent enough rounds: once the target has caught up, and a round is small or no smaller
// than the one before. The cut then has about one such round to send.
#pragma once

#include <chrono>
#include <vector>

#include "sdk/cpp/base/time.h"

namespace rehome::sealer {

class RoundPacer {
 public:
  using Moment = std::chrono::steady_clock::time_point;
  enum class Advice { send, wait, cut };

  // `caught_up`: the target has applied and checked every round. `revision` is the record's.
  Advice advise(bool caught_up, int64_t revision, Moment now);
  void note_round(int64_t bytes, int64_t revision, Moment now);

 private:
  int64_t rounds_ = 0;
  int64_t revision_ = 0;
  int64_t last_bytes_ = 0;
  Moment sent_at_;
  bool is_enough_ = false;
  bool has_caught_up_ = false;
  // Of the rounds since then, which cover only the time that one round takes.
  std::vector<int64_t> sizes_;
  // It doubles, so that a move which is held up sends few rounds and a slow target still gets its cut.
  Duration stale_after_ = 5s;
};

}  // namespace rehome::sealer
