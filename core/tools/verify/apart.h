// Running work that may crash, hang, print or fork, in a process of its own.
#pragma once

#include <functional>

#include "sdk/cpp/base/codec.h"

namespace rehome::verify {

struct Board;

// What the work has of its surroundings.
class Cell {
 public:
  Cell(Board& board, Path scratch) : board_(&board), scratch_(std::move(scratch)) {}

  // Its working directory, which is empty at first and removed afterwards.
  const Path& scratch() const { return scratch_; }
  // Names the next step, as in "a call to page", and gives it `limit`. One thread at a time may call this.
  void begin(std::string_view step, Duration limit) const;

 private:
  Board* board_;
  Path scratch_;
};

// What the work returned. If it crashed, exited or outlasted a step's limit, the outcome is unknown, and the
// reason says which and in what step. Any other error means that it was not run.
// The caller must be its process's only thread. No descendant of the work outlives the call, or the caller.
Result<Value> run_apart(Duration first_limit, const std::function<Value(const Cell&)>& work);

}  // namespace rehome::verify
