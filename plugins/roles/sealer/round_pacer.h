// Decides for the sealer when a live move has sent enough rounds to begin the cut. That is once the target
// has caught up, and the last round was small, or at least three quarters of the one before. The cut then has
// about one such round to send.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "sdk/cpp/base/time.h"

namespace rehome::sealer {

// Returns the SendRequest::file_budget of a live move's round. A target applies a round only once all of it
// is stored. So a large instance is sent in parts, and the target works on each while the next one travels:
// the databases, then most of the files, and then the rest.
std::optional<int64_t> budget_of_round(size_t earlier_rounds, int64_t database_bytes, int64_t all_bytes);

// It does no I/O and reads no clock. It is not thread-safe.
class RoundPacer {
 public:
  using Moment = std::chrono::steady_clock::time_point;
  enum class Advice { send, wait, cut };

  // Says whether to send another round, wait for the target, or begin the cut. `caught_up` means that the
  // target has applied and checked every round. `revision` is the record's: a new one may mean a new setting,
  // and so calls for a new round. Nothing writes to an instance that `is_asleep`, so one round is enough.
  Advice advise(bool caught_up, int64_t revision, Moment now, bool is_asleep = false);
  // Call this after each round, with the bytes that it stored and the time that sending it took.
  void note_round(int64_t bytes, Duration took, int64_t revision, Moment now);

 private:
  int64_t rounds_ = 0;
  int64_t revision_ = 0;
  int64_t last_bytes_ = 0;
  Duration last_took_ = 0ms;
  Moment::duration last_covered_{};  // From the start of the round before it to the start of the last round.
  Moment sent_at_;
  bool is_enough_ = false;
  bool has_caught_up_ = false;
  // The sizes of the rounds since the target first caught up. Each of those holds only the changes made
  // during one round, so they can be compared.
  std::vector<int64_t> sizes_;
  // The age at which the last round is too old to cut from. It doubles each time, so that a move that is held
  // up sends few rounds, and a slow target still gets its cut.
  Duration stale_after_ = 5s;
};

}  // namespace rehome::sealer
