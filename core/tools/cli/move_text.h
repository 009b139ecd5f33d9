// Moves, as people read them.
#pragma once

#include <set>

#include "core/protocol/view.h"

namespace rehome {

std::string describe(const View& view);
std::string describe(const Plan& plan);
// Returns one line for each stub.
std::string describe(const std::vector<Stub>& stubs);
// Writes those lines to standard error.
void say_stubs(const std::vector<Stub>& stubs);
// Of a stuck move.
std::string stuck_advice(const View& view);

// Progress on standard error: a block that redraws itself on a terminal, and plain lines elsewhere.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear(); }

  void show(const View& view);
  // A line that stays. The same one is not said twice.
  void say(const std::string& line);
  void clear();

 private:
  void draw(const View& view);

  bool on_terminal_;
  size_t lines_drawn_ = 0;
  std::set<std::string> said_;
  Deadline next_progress_line_;
};

}  // namespace rehome
