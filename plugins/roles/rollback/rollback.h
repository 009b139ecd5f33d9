// A rollback's journal, on either box.
#pragma once

#include "plugins/lib/files/rollback_reserve.h"
#include "plugins/lib/role/landing_journal.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::rollback {

struct Entries {
  static constexpr int64_t format = 1;
  Phase phase = Phase::releasing;  // It is saved before the phase's work.
  std::string hold;                // The rollback's id.

  bool unreached = false;  // It is certain that no client reached the app on the target.

  // The target's.
  std::optional<LandingEntries> made;  // The landing's journal, as the rollback found it.
  std::optional<Time> paused_at;
  bool stopped = false;
  bool row_was_lost = false;
  std::string lane;   // The return lane.
  std::string store;  // Of `staged`.
  std::vector<std::string> staged;
  bool parked = false;
  std::optional<Time> reported_at;  // By the system's clock: when its stop report was published.

  // The source's.
  std::string checked;    // The stamp of its databases when they had the sealed digests.
  Path seed;              // Where rehome 0.1 has parked its own copy, to replace that with the return.
  bool patching = false;  // Its copy may have changes that the undo log takes back.
  bool returned = false;  // Its copy had the whole return, checked. A hook or the app may have written since.
  bool tried = false;     // The app may have been started on the return.
  std::string given_up;   // Why it serves the sealed copy in spite of the target's changes, if it does.
  bool landed = false;    // From here on the app may have run, so nothing compares its data.
  std::string warning;
  std::string findings;  // What SQLite found or could not check in the data that it took back.
  REHOME_FIELDS(phase, hold, made, paused_at, stopped, row_was_lost, lane, store, staged, parked, checked,
                seed, landed, warning, reported_at, unreached, patching, returned, tried, given_up, findings)
};

// The failed item of a box that cannot send, apply or use the target's changes.
constexpr const char* return_item = "return";

// Adds the way out to the reason of a move that is stuck on the target's changes.
inline Error with_sealed_copy_advice(Error error, const Record& record) {
  error.reason += text(
      "; to serve the sealed copy without the writes made on box {}, run `rehome move resolve {} "
      "--serve-sealed --yes`",
      record.move.value().target, record.host);
  return error;
}

// Trouble with a disk may pass, but one that is full though its reserve was released needs a person.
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

// Whether it is certain that nothing has listened on the app's port since the runtime's watch began.
inline bool end_port_watch(Call& call, const Instance& instance) {
  return call.is_wired(hooks::runtime_watch_port) &&
         call.call(hooks::runtime_watch_port, {instance, false}).value_or(PortUse()).unused;
}

// The phase is kept, and what will not mend by itself is stuck. A failed `item` tells `move resolve` which
// further way out there is.
inline RoleAnswer blocked_answer(Call& call, const HostName& host, const Error& error, Phase phase,
                                 const std::string& item = "") {
  call.log(Level::warning, text("{}: rollback: {}", host, error));
  RoleAnswer answer{Findings{phase, error.reason}};
  if (!item.empty()) answer.findings->items = {{item, ItemStatus::failed, error.reason}};
  if (error.outcome == Outcome::fail) answer.proposal = {Step::stuck, std::nullopt, error.reason};
  return answer;
}

Result<RoleAnswer> run_source_side(Call& call, const RoleRequest& request, Journal<Entries>& journal);

// One phase in each call.
Result<RoleAnswer> run_target_side(Call& call, const RoleRequest& request, Journal<Entries>& journal);

// Every step can be run again. The journal is parked last.
Status clean(Call& call, const RoleRequest& request, const std::string& move, Journal<Entries>& journal);

}  // namespace rehome::rollback
