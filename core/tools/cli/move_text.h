// Formats a move's status, a dry run's plan and a move's progress for people to read. The output of --json
// does not pass through here.
#pragma once

#include <set>

#include "core/protocol/api_types.h"

namespace rehome {

std::string describe(const View& view);
std::string describe(const Plan& plan);
// Returns one line for each stub.
std::string describe(const std::vector<Stub>& stubs);
// Prints those lines on standard error.
void say_stubs(const std::vector<Stub>& stubs);
// Returns what an operator can do about a stuck move.
std::string stuck_advice(const View& view);

// Shows a move's progress on standard error. On a terminal that is a block which is redrawn in place, and
// elsewhere it is plain lines. Not thread-safe.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear(); }

  void show(const View& view);
  // Prints a line that stays on the screen, unless the same line was printed before.
  void say(const std::string& line);
  // Erases the block, so that other output can follow.
  void clear();

 private:
  void draw(const View& view);

  bool on_terminal_;
  size_t lines_drawn_ = 0;
  std::set<std::string> said_;
  Deadline next_progress_line_;
};

}  // namespace rehome
