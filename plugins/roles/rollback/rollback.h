// The rollback role: undoes a move whose app may already have run on the target, and brings the target's
// writes back to the source. docs/live-moves.md describes the protocol. In order:
//
//   1. The target stops the app, proves the stop, and publishes a stop report.      target_side.cpp
//   2. If its data differs from the seal, it sends the changes and a return seal.   target_side.cpp
//   3. The source, still fenced, applies that return to its own copy.               source_side.cpp
//   4. It has the record say that it has recovered, and then starts the app.        source_side.cpp
//   5. The target parks what the move made there, and deletes its row.              cleaning.cpp
//
// The boxes exchange their results through the objects in return_objects.h. This header has what the role's
// files share.
#pragma once

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/role/landing_journal.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::rollback {

// The rollback's journal, on either box.
struct Entries {
  static constexpr int64_t format = 1;
  Phase phase = Phase::releasing;  // Saved before the work of that phase begins.
  std::string hold;  // The rollback's id, under which the target holds its row. Empty on the source.

  bool unreached = false;  // It is certain that no client reached the app on the target.

  // These are used on the target.
  std::optional<LandingEntries> made;  // The landing's journal, as the rollback found it.
  std::optional<Time> paused_at;
  bool stopped = false;       // The app's stop has been proven.
  bool row_was_lost = false;  // The row was missing, and is being recreated from the seal.
  std::string lane;           // The id of the return lane.
  // The store and the keys of the move's staged objects, while they are being removed.
  std::string store;
  std::vector<std::string> staged;
  bool parked = false;              // The data has been parked.
  std::optional<Time> reported_at;  // When the stop report was published, by the system's clock.

  // These are used on the source.
  std::string checked;    // The `stamp_of` its databases when they last matched the seal.
  Path seed;              // Where rehome 0.1 parked its copy, in order to replace it with the return.
  bool patching = false;  // Its copy may have changes that the undo log can take back.
  // Its copy had the whole return, verified. A hook or the app may have written to it since.
  bool returned = false;
  bool tried = false;    // The app may have been started on the return.
  std::string given_up;  // If not empty, why it serves the sealed copy without the target's writes.
  bool landed = false;   // The app may have run from here on, so nothing compares its data.
  std::string warning;   // For Proposal::warning.
  std::string findings;  // What SQLite found, or could not check, in the data that came back.
  REHOME_FIELDS(phase, hold, made, paused_at, stopped, row_was_lost, lane, store, staged, parked, checked,
                seed, landed, warning, reported_at, unreached, patching, returned, tried, given_up, findings)
};

// Provides the hook `rollback`.
Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

// One pass on the source, and one on the target, which does one phase in each. The record must be in the
// state `rolling_back`, and `journal` must be its move's.
Result<RoleAnswer> run_source_side(Call& call, const RoleRequest& request, Journal<Entries>& journal);
Result<RoleAnswer> run_target_side(Call& call, const RoleRequest& request, Journal<Entries>& journal);

// Removes what the move `move` made on its target: it deletes the staged objects, parks the data, deletes the
// row, and parks the journal last. Call it only once the source needs none of that. It can be repeated.
Status clean(Call& call, const RoleRequest& request, const std::string& move, Journal<Entries>& journal);

// The landing items that put the directory in place, for a source that no longer has its own copy.
inline constexpr std::array directory_items{&hooks::landing_warm_cache, &hooks::landing_key_adoption,
                                            &hooks::landing_db, &hooks::landing_files};

// Returns the landing items that load a seal's timers and settings into the registry.
inline std::vector<const ItemHook*> schedule_items() {
  std::vector<const ItemHook*> found;
  for (const ItemHook* hook : hooks::all_landing_items) {
    if (hook->item->subject == ItemSubject::schedule) found.push_back(hook);
  }
  return found;
}

// The id of the item that a box reports as failed if it cannot send, apply or use the target's writes.
constexpr const char* return_item = "return";

// Adds the command that gives up the target's writes to the reason of a stuck move.
inline Error with_sealed_copy_advice(Error error, const Record& record) {
  error.reason += text(
      "; to serve the sealed copy without the writes made on box {}, run `rehome move resolve {} "
      "--serve-sealed --yes`",
      record.move.value().target, record.host);
  return error;
}

// Turns a `wait` error into a failure if a disk is full. Other trouble with a disk may pass, but one that is
// full although its rollback reserve was released needs a person.
inline Error stuck_if_disk_is_full(Error error, const BoxInfo& box, const Instance& instance) {
  if (error.outcome != Outcome::wait || error.code == Code::cancelled) return error;
  for (const Path& path : {box.data_dir, instance.dir}) {
    if (writable_bytes(path).value_or(least_free_bytes) < least_free_bytes)
      return caused_by(failure(Code::unavailable, "the disk of {} on box {} is full", path, box.name),
                       error.str())
          .value();
  }
  return error;
}

// Ends the runtime's watch on the app's port. Returns whether it is certain that nothing has listened there
// since the watch began.
inline bool end_port_watch(Call& call, const Instance& instance) {
  return call.is_wired(hooks::runtime_watch_port) &&
         call.call(hooks::runtime_watch_port, {instance, false}).value_or(PortUse()).unused;
}

// Logs an error, and turns it into an answer that keeps `phase`. A `fail` error also proposes `stuck`.
// `item`, if given, is reported as failed, which tells `move resolve` which ways out there are.
inline RoleAnswer blocked_answer(Call& call, const HostName& host, const Error& error, Phase phase,
                                 const std::string& item = "") {
  call.log(Level::warning, text("{}: rollback: {}", host, error));
  RoleAnswer answer{Findings{phase, error.reason}};
  if (!item.empty()) answer.findings->items = {{item, ItemStatus::failed, error.reason}};
  if (error.outcome == Outcome::fail) answer.proposal = {Step::stuck, std::nullopt, error.reason};
  return answer;
}

}  // namespace rehome::rollback
