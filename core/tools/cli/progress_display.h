// Shows a move's progress on standard error: a line for each stage that it reaches, and below that how far
// the work in hand is. On a terminal that part is a bar which is redrawn in place. Elsewhere it is plain
// lines.
#pragma once

#include <deque>
#include <set>

#include "core/protocol/api_types.h"

namespace rehome {

// Measures the recent rate of one activity. Its first bytes only fill buffers, so they are not counted.
class TransferRate {
 public:
  // Returns the bytes per second, or 0 while there is too little to go by.
  int64_t update(const Progress& progress);

 private:
  std::deque<Progress> samples_;
};

// Not thread-safe.
class ProgressDisplay {
 public:
  // `name` is what the operator calls the app. With `is_verbose`, every state and item is shown too.
  ProgressDisplay(std::string name, bool is_verbose);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear(); }

  void show(const View& view);
  // Prints a line that stays on the screen, unless the same line was printed before.
  void say(const std::string& line);
  // Erases the bar, so that other output can follow.
  void clear();

 private:
  void show_stages(const View& view);
  void show_details(const View& view);
  // Returns what the move waits for, once that has lasted long enough to matter.
  std::string lasting_wait(const View& view);
  void draw(const std::string& line, size_t width);

  std::string name_;
  bool is_verbose_;
  bool on_terminal_;
  std::optional<MoveId> move_;
  std::vector<std::string> stages_;
  size_t stages_shown_ = 0;
  TransferRate rate_;
  std::string wait_;
  Stopwatch waiting_since_;
  size_t lines_drawn_ = 0;
  std::set<std::string> said_;
  Deadline next_progress_line_;
};

}  // namespace rehome
