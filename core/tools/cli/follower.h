// Following a move from the command line.
#pragma once

#include <functional>

#include "core/tools/cli/cli.h"
#include "core/tools/cli/move_text.h"

namespace rehome {

Mode mode_in(const Words& words);
Destination destination_in(const Words& words);
Exit print_view(const Shell& shell, const View& view);

// Watches a move for a command that waits on it. Signals must be held.
class Follower {
 public:
  // Gives the exit status when the command is done, and nothing while it is to wait.
  using Look = std::function<Refusable<std::optional<Exit>>(View&)>;

  Follower(Shell& shell, Desk& desk, View first);

  Refusable<Exit> until(const Look& look);
  // Gives the verb if its gate is open, and says whether it did. A gate that has shut again is no error.
  Refusable<bool> try_to_give(Verb verb);

 private:
  Refusable<void> bear(const Refusal& trouble);
  std::string failure_stamp() const;
  bool has_failed() const;
  std::string how_to_go_on(std::string_view beginning) const;
  Exit end(Exit status, const std::string& advice);

  Shell& shell_;
  Desk& desk_;
  View view_;
  std::string old_failure_;
  int64_t changes_ = 0;
  ProgressDisplay display_;
};

Refusable<Exit> follow_to_end(Shell& shell, Desk& desk, const View& first);

}  // namespace rehome
