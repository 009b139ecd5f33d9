// Reports: what each box has done for its part in a move. A role returns Findings from each pass, and the
// agent stores them in the control store as a Report. The gates in core/protocol decide from the reports
// whether a move may go on.
#pragma once

#include <array>

#include "sdk/cpp/types/items.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// The parts that a box can play in a move. One box can be both a source and the sealer.
REHOME_ENUM(Part, source, sealer, target)
// How far a part has come. A source goes through stopping, stopped, parked and gone; the sealer through
// sealing, sealed and lifted (its tombstone); the target through landing, landed, probing and opened. In a
// rollback, the target goes from releasing to cleaned, and the source from recovering to recovered.
// `preparing`, `reverted` and `failed` belong to no single part.
REHOME_ENUM(Phase, stopping, stopped, parked, gone, sealing, sealed, lifted, preparing, landing, landed,
            opened, reverted, failed, probing, releasing, released, returning, returned, cleaning, cleaned,
            recovering, recovered)
REHOME_FORBID_ORDERING(Phase)
// `stubbed` passes, but only because a stub answered. `unchecked` has not been looked at.
REHOME_ENUM(ItemStatus, ok, waiting, failed, stubbed, unchecked)

// The result of checking one item of a move's manifest. items.h lists the items.
struct Item {
  std::string id;
  ItemStatus status = ItemStatus::waiting;
  std::string detail;  // Why the item is not ok, or something worth knowing although it is.
  REHOME_FIELDS(id, status, detail)

  bool passes() const { return status == ItemStatus::ok || status == ItemStatus::stubbed; }
};

// What a role found in one pass.
struct Findings {
  Phase phase = Phase::failed;
  std::string reason;  // What the role is waiting for, or why it failed.
  std::vector<Item> items;
  std::vector<LeftBehind> left;

  // From a source, down to `paused_at`.
  bool held = false;  // Its registry row is held for this move.
  bool fenced = false;
  bool stopped = false;       // Stop evidence gathered in this pass proves that nothing can write the data.
  bool process_left = false;  // Stop evidence was gathered, and did not prove the stop.
  bool has_data = false;      // The box has the instance's marker, or something in its directory.
  bool unfinished = false;    // Parking the data has begun, and has not finished.
  std::optional<Time> paused_at;  // When requests were paused. In a rollback the target reports this too.

  // From the sealer: the move whose tombstone it saw in this pass.
  std::optional<MoveId> tombstone;

  // From the target: it has checked every item again in the state `open`.
  bool cleared_to_open = false;
  // From the target, before an offline move stops the app: the build that its `version` command names, if
  // that is known yet.
  std::string build;
  // From the target, before the app is stopped: whether it has passed its checks against the source's facts.
  // Unset if its release has no such checks.
  std::optional<bool> checked;

  // With no move in flight: the last Staging::request that was met. While preparing: the number of rounds
  // that were sent, or that were applied and checked.
  int64_t staged = 0;
  // While preparing: this role is ready for the cut to begin.
  bool ready = false;

  // From a rollback's source: it serves the sealed copy, so the target's writes exist only in the target's
  // copy.
  bool serves_sealed = false;

  // From a target that has opened: the instance has arrived asleep, so its app need not run.
  bool asleep = false;

  REHOME_FIELDS(phase, reason, items, left, held, fenced, stopped, process_left, has_data, unfinished,
                paused_at, tombstone, cleared_to_open, staged, ready, build, serves_sealed, checked, asleep)
};

// One box's latest findings for one part of one operation.
struct Report {
  static constexpr int64_t format = 1;
  HostName host;
  std::string operation;  // The id of the move, or of the lane when rounds are staged.
  Part role = Part::source;
  BoxName box;
  Time at;                    // When it was made, by that box's clock.
  State state = State::none;  // The move's state that the box acted on.
  Findings findings;
  bool stubbed = false;            // Some of the findings depend on a stub's answer.
  std::optional<Time> resumed_at;  // When the app was healthy on this box.
  int64_t revision = 0;            // The revision of the record that the box acted on.
  std::vector<Stub> stubs;         // The stubs that the box had wired during this pass.
  Path parks_at;  // From a target on which the app may have run: where a rollback would park its directory.
  REHOME_FIELDS(host, operation, role, box, at, state, findings, stubbed, resumed_at, revision, stubs,
                parks_at)
};

// Returns null if `box` has no report for that part.
inline const Report* find_report(const std::vector<Report>& reports, Part role, const BoxName& box) {
  for (const Report& each : reports) {
    if (each.role == role && each.box == box) return &each;
  }
  return nullptr;
}

// Returns whether a sealer's report shows that a full read of the stopped data matched the seal.
inline bool has_audited(const Report& report) {
  return std::ranges::any_of(report.findings.items,
                             [](const Item& item) { return item.id == items::audit.id && item.passes(); });
}

// How far a box has come with a long piece of work. It is only displayed, and decides nothing.
struct Progress {
  static constexpr int64_t format = 1;
  BoxName box;
  State state = State::none;
  std::string activity;  // Such as "sending".
  int64_t bytes = 0;     // How many of the `total` bytes are done.
  int64_t total = 0;
  int64_t elapsed_ms = 0;  // Since the activity began.
  REHOME_FIELDS(box, state, activity, bytes, total, elapsed_ms)
};

}  // namespace rehome
