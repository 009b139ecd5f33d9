// Formats a move's status, its closing summary and a dry run's plan for people to read. The output of --json
// does not pass through here.
#pragma once

#include "core/protocol/api_types.h"

namespace rehome {

// How a command words a move.
struct MoveWording {
  bool is_verbose = false;      // Show every state and item, under its own name.
  std::string name;             // What the operator calls the app. Empty means its host name.
  bool has_own_advice = false;  // The command itself says what to do after the move has ended.
};

// Returns the whole status, with every item and report.
std::string describe(const View& view);
// Returns the status without those tables. It names an item only if that has failed.
std::string describe_briefly(const View& view);
// Returns the result of following the move `followed`: where the app runs, the pause, what stayed behind and
// what to do next. For a move that is still in flight, it says what holds that up.
std::string summarize(const View& view, const std::optional<MoveId>& followed, const MoveWording& wording);

// Returns one line with the item's status, and a sentence on what it checks.
std::string describe(const ItemView& item);
// "sending 512.0 MiB of 1.2 GiB, 210.3 MiB/s, 3s left". A rate of 0 is unknown, and is left out.
std::string describe(const Progress& progress, int64_t bytes_per_second);
// Returns why the move waits, without naming an item, or "" if its boxes are simply at work.
std::string cause_of_wait(const View& view);

std::string describe(const Plan& plan);
// Returns one line for each stub.
std::string describe(const std::vector<Stub>& stubs);
// Prints those lines on standard error.
void say_stubs(const std::vector<Stub>& stubs);
// Returns what an operator can do about a stuck move.
std::string stuck_advice(const View& view);

// Such as "210 ms" or "5.3 s".
std::string format_pause(int64_t milliseconds);

}  // namespace rehome
