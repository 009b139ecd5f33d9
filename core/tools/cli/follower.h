// Following a move from the command line.
#pragma once

#include <functional>

#include "core/tools/cli/cli.h"
#include "core/tools/cli/move_text.h"

namespace rehome {

Mode mode_in(const CommandArgs& args);
Destination destination_in(const CommandArgs& args);
Exit print_view(const Cli& cli, const View& view);

// Watches a move for a command that waits on it. Signals must be held.
class Follower {
 public:
  // Gives the exit status when the command is done, and nothing while it is to wait.
  using Check = std::function<Refusable<std::optional<Exit>>(View&)>;

  Follower(Cli& cli, Desk& api, View first);

  Refusable<Exit> until(const Check& check);
  // Gives the verb if its gate is open, and says whether it did. A gate that has shut again is no error.
  Refusable<bool> try_to_give(Verb verb);

 private:
  Refusable<void> tolerate_outage(const Refusal& refused);
  std::string failure_stamp() const;
  bool has_failed() const;
  std::string advice_to_continue(std::string_view beginning) const;
  Exit end(Exit status, const std::string& advice);

  Cli& cli_;
  Desk& api_;
  View view_;
  std::string initial_failure_;
  int64_t changes_ = 0;
  ProgressDisplay display_;
};

Refusable<Exit> follow_to_end(Cli& cli, Desk& api, const View& first);

}  // namespace rehome
