// What each box says of its part in a move. The gates decide from these.
#pragma once

#include <array>

#include "sdk/cpp/types/items.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

REHOME_ENUM(Part, source, sealer, target)
REHOME_ENUM(Phase, stopping, stopped, parked, gone, sealing, sealed, lifted, preparing, landing, landed,
            opened, reverted, failed, probing, releasing, released, returning, returned, cleaning, cleaned,
            recovering, recovered)
REHOME_FORBID_ORDERING(Phase)
REHOME_ENUM(ItemStatus, ok, waiting, failed, stubbed, unchecked)

// One line of a move's manifest.
struct Item {
  std::string id;
  ItemStatus status = ItemStatus::waiting;
  std::string detail;
  REHOME_FIELDS(id, status, detail)

  bool passes() const { return status == ItemStatus::ok || status == ItemStatus::stubbed; }
};

// What a role found in one pass.
struct Findings {
  Phase phase = Phase::failed;
  std::string reason;  // What it waits for, or why it failed.
  std::vector<Item> items;
  std::vector<LeftBehind> left;

  // A source's.
  bool held = false;
  bool fenced = false;
  bool stopped = false;       // By stop evidence gathered in this pass.
  bool process_left = false;  // The evidence was gathered, and showed a process.
  bool has_data = false;
  bool unfinished = false;        // A file operation has begun and not ended.
  std::optional<Time> paused_at;  // A target's too, in a rollback.

  // The sealer's: whose tombstone it saw in this pass.
  std::optional<MoveId> tombstone;

  // The target's: every item was checked again in the open state.
  bool cleared_to_open = false;
  // The target's, before an offline stop: what its `version` command names, if that can be told yet.
  std::string build;
  // The target's, before the stop: whether it has passed its checks, with the source's facts. Absent from a
  // release that has no such checks.
  std::optional<bool> checked;

  // With no move in flight: the last stage request that was met. While preparing: how many rounds were sent,
  // or applied and checked.
  int64_t staged = 0;
  // While preparing: as far as this role goes, the cut may begin.
  bool ready = false;

  // A rollback's source: it serves the sealed copy, so the target's writes are only in the target's copy.
  bool serves_sealed = false;

  REHOME_FIELDS(phase, reason, items, left, held, fenced, stopped, process_left, has_data, unfinished,
                paused_at, tombstone, cleared_to_open, staged, ready, build, serves_sealed, checked)
};

struct Report {
  static constexpr int64_t format = 1;
  HostName host;
  std::string operation;
  Part role = Part::source;
  BoxName box;
  Time at;
  State state = State::none;  // That the box acted on.
  Findings findings;
  bool stubbed = false;            // Some of it rests on a stub.
  std::optional<Time> resumed_at;  // When the app was healthy here.
  int64_t revision = 0;            // Of the record that the box acted on.
  std::vector<Stub> stubs;         // The box's, as it was wired for this pass.
  REHOME_FIELDS(host, operation, role, box, at, state, findings, stubbed, resumed_at, revision, stubs)
};

// Null when there is none.
inline const Report* find_report(const std::vector<Report>& reports, Part role, const BoxName& box) {
  for (const Report& each : reports) {
    if (each.role == role && each.box == box) return &each;
  }
  return nullptr;
}

// Whether a sealer's report shows that the stopped data, read in full, is what was sealed.
inline bool has_audited(const Report& report) {
  return std::ranges::any_of(report.findings.items,
                             [](const Item& item) { return item.id == items::audit.id && item.passes(); });
}

// How far a box has come with a long piece of work. For display only.
struct Progress {
  static constexpr int64_t format = 1;
  BoxName box;
  State state = State::none;
  std::string activity;
  int64_t bytes = 0;
  int64_t total = 0;
  int64_t elapsed_ms = 0;
  REHOME_FIELDS(box, state, activity, bytes, total, elapsed_ms)
};

}  // namespace rehome
