// The source role, which runs on every source box of a move. What it does in each state:
//
//   preparing                 Runs the checks before the stop, and says when the cut may begin. Live only.
//   stopping to probing       Holds the row, fences and stops the app, and proves the stop in each pass.
//   open                      Parks this box's copy.
//   finishing                 Deletes the row.
//   reverting, rolling_back   The holder serves again, and any other source box deletes its row.
//
// In `rolling_back` the agent calls the rollback role on the holder instead. This header has what source.cpp
// and settle.cpp share.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::source {

// The source's journal. It is first saved before the row is held, so a box without one has changed nothing.
struct Entries {
  static constexpr int64_t format = 1;
  std::optional<Time> paused_at;  // When the holder began to stop the app.
  std::vector<LeftBehind> left;   // What the move leaves behind on this box.
  bool parking = false;           // Parking has begun.
  bool parked = false;
  bool released = false;   // The app may run here again.
  int64_t generation = 0;  // The record's, when the move began.
  int64_t revision = 0;    // The record's, when this journal was begun.
  // These three are as in SourceNotes.
  std::vector<Path> databases;
  std::vector<UsedDatabase> used_databases;
  Path touched_copy;
  REHOME_FIELDS(paused_at, left, parking, parked, released, generation, revision, databases, used_databases,
                touched_copy)
};

// Provides the hook `source`.
Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

// Cleans up after the move `request.settle`, and removes its journal.
Status settle(Call& call, const RoleRequest& request);

// Lets the app run on this box's own data again, for a move that ends with no write of the target's to keep.
// The record's generation has risen if the holder changed and changed back, so this renews the marker, unless
// that is older than `generation`, at which the move began. It then lifts the fence and the hold of `move`.
Status serve_own_copy(Call& call, const Record& record, const Instance& instance, const std::string& move,
                      int64_t generation);

// For a source box that is not the holder. If the app has one fixed directory, that may hold another instance
// there, or a service that rehome does not know. This then sets `instance.dir` to a path where no app runs,
// so that the other's data is left alone.
Status ignore_foreign_directory(Call& call, Instance& instance);

}  // namespace rehome::source
