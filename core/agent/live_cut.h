// Tells whether a live cut is getting anywhere. While the app is stopped, only work may take time, such as
// stopping the app or reading a large database. Waiting for a stray, a store or the other box may not.
#pragma once

#include "core/host/store_deadline.h"
#include "core/host/wiring.h"
#include "core/protocol/record_cursor.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// For one thread at a time.
class CutWatch {
 public:
  explicit CutWatch(const BoxName& box) : box_(box) {}

  // The tasks of the instance's turns share this.
  StoreDeadline& stores() { return stores_; }

  // Call it at the start of each step. A step that finds the state of the one before shows that the cut is
  // held up.
  void follow(const Task& task, const Record& record);

  // Whether it has been held up for `moves.deadlines.stall`. While the target lands, its pulses count as
  // progress.
  bool has_stalled(Task& task, const Record& record);
  // The time until `has_stalled` should be asked again.
  Duration time_left(const Task& task) const;

  // Whether this agent has seen the whole of the present cut, and the sealer has had no part in it. No
  // tombstone or seal can exist then, so the move may go back to preparing.
  bool may_prepare_again(const Record& record) const;

 private:
  bool is_watched(const Record& record) const;

  const BoxName& box_;
  StoreDeadline stores_;
  // As of the last step.
  std::optional<MoveId> move_;
  State state_ = State::none;
  int64_t cuts_given_up_ = 0;
  std::optional<Stopwatch> held_up_;
  Duration silence_before_ = 0ms;  // Of a store, when `held_up_` began.
  std::string last_pulse_;
  bool has_only_stopped_ = false;
};

// After the swap to stopping, and before the app is stopped: until the target says that it watches the
// record. It would otherwise spend the start of the pause on learning that there is a cut. False if the
// target has said nothing within `patience`.
bool await_watching_target(Context& context, const Record& record, Duration patience);

// After the swap to landing, and before the reports: until the target has committed or gone back.
void stand_aside(Context& context, RecordCursor& cursor);

}  // namespace rehome
