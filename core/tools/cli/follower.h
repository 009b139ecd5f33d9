// Follows a move from the command line: it shows the progress, gives an offline move's verbs as their gates
// open, and works out the exit status. `move run`, `move follow`, `move stage`, `relocate` and the verbs with
// --wait use it.
#pragma once

#include <functional>

#include "core/tools/cli/cli.h"
#include "core/tools/cli/move_text.h"
#include "core/tools/cli/progress_display.h"

namespace rehome {

// Reads the flag --offline.
Mode mode_in(const CommandArgs& args);
// Reads --to and --allow-upgrade.
Destination destination_in(const CommandArgs& args);
// Reads --verbose.
MoveWording wording_in(const CommandArgs& args);
constexpr const char* verbose_help = "Show every state and item of the move";
// Prints a move's status as the command's result.
Exit print_view(const Cli& cli, const View& view, bool is_verbose);

// Polls one instance's status until a command is done. block_stop_signals() must have been called.
class Follower {
 public:
  // Is given each new status, which it may replace. Returns the exit status once the command is done, and
  // nullopt to keep waiting.
  using Check = std::function<Refusable<std::optional<Exit>>(View&)>;

  // `first` is the status to begin with.
  Follower(Cli& cli, MoveApi& api, View first, MoveWording wording);

  // Blocks until `check` returns an exit status, the move is stuck or has failed, or a signal arrives. It
  // then prints the last status, with advice on how to go on. It keeps trying through a store outage, and
  // returns any other refusal.
  Refusable<Exit> until(const Check& check);
  // Gives the verb if it is next and its gate is open, and returns whether it did. A gate that has closed
  // again meanwhile is not an error.
  Refusable<bool> try_to_give(Verb verb);

 private:
  Refusable<void> tolerate_outage(const Refusal& refused);
  // Returns a string that changes whenever a box reports a failure anew.
  std::string failure_stamp() const;
  bool has_failed() const;
  std::string advice_to_continue(std::string_view beginning) const;
  Exit end(Exit status, const std::string& advice);

  Cli& cli_;
  MoveApi& api_;
  View view_;
  MoveWording wording_;
  std::optional<MoveId> followed_;  // The move that was in flight at the start.
  // The failure_stamp() from before this command began, if the move had failed.
  std::string initial_failure_;
  int64_t changes_ = 0;  // The number of verbs given so far.
  ProgressDisplay display_;
};

// Follows the move in `first` until it has ended, and gives each verb that it needs. Returns Exit::done only
// if the move completed and the app is not unhealthy.
Refusable<Exit> follow_to_end(Cli& cli, MoveApi& api, const View& first, const MoveWording& wording);

}  // namespace rehome
