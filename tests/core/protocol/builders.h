// Builds records, reports and evidence for an instance that moves from the box ie-1 to uk-1. Each builder
// returns a value with nothing wrong in it, so that a test changes only what it is about.
#pragma once

#include "core/protocol/evidence.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

inline const BoxName ie1 = must(BoxName::parse("ie-1"));
inline const BoxName ie2 = must(BoxName::parse("ie-2"));  // Another box of the source's region.
inline const BoxName uk1 = must(BoxName::parse("uk-1"));
inline const BoxName uk2 = must(BoxName::parse("uk-2"));
inline const HostName acme = must(HostName::parse("acme.example.com"));
inline const AppName shop = must(AppName::parse("shop"));

inline const Time test_time = must(Time::parse("2026-01-01T12:00:00Z"));
// A report or fleet entry of this time has just gone stale, under the default `silent_after`.
inline const Time stale_time = test_time - 2min;

// A box's region is the part of its name before the hyphen.
inline Region region_of(const BoxName& box) { return must(Region::parse(split(box.str(), '-').front())); }

// Returns the fleet entry of a box that serves nothing, and can take any part in a move.
inline FleetEntry ready_box(const BoxName& box, int64_t free_bytes = 1000) {
  FleetEntry entry{.box = box,
                   .region = region_of(box),
                   .disk = DiskId::random(),
                   .at = test_time,
                   .protocols = {move_protocol},
                   .key_fingerprint = "the key",
                   .data_store = DataStore(),
                   .apps = {{.name = shop, .free_bytes = free_bytes}}};
  for (const char* role : {"source", "sealer", "landing", "rollback"}) entry.roles[role].armed = true;
  return entry;
}

inline Fleet fleet_of(const std::vector<BoxName>& boxes) {
  Fleet fleet;
  for (const BoxName& box : boxes) fleet.boxes[box] = ready_box(box);
  return fleet;
}

// Returns a stub that keeps `role` from finishing its part.
inline FleetStub stub_that_stalls(const BoxName& box, const std::string& role) {
  return {{.box = box, .hook = "route.pause", .answer = Outcome::fail}, {role}};
}

// Returns the record in `state`, which has no move if that is `none`. In an offline move, ie-2 is a source
// too.
inline Record record_in(State state, Mode mode = Mode::offline) {
  Record record{acme, "default", shop, Incarnation::random(), region_of(ie1), ie1};
  if (state == State::none) return record;
  Move move{MoveId::random(),  mode, state, region_of(ie1), region_of(uk1), ie1, uk1, {ie1},
            {LaneId::random()}};
  move.requested_by = "ann";
  if (mode == Mode::offline) move.boxes.push_back(ie2);
  if (mode == Mode::live || state != State::stopping) move.sealer = ie1;
  if (properties(state).seal == SealStatus::written) move.seal = sha256("seal");
  if (state == State::rolling_back) move.rollback = Rollback{RollbackId::random(), {LaneId::random()}, true};
  if (properties(state).target_holds()) {
    record.holder = uk1;
    record.region = move.to;
  }
  record.move = move;
  return record;
}

// Returns what `role` finds on `box` once it has done the work of the move's state.
inline Findings findings_after_work(const Move& move, Part role, const BoxName& box) {
  // The phases of the source, the sealer and the target, which is the order of Part.
  static const std::map<std::string_view, std::array<Phase, 3>> phases{
      {"preparing", {Phase::preparing, Phase::preparing, Phase::preparing}},
      {"stopping", {Phase::stopped, Phase::preparing, Phase::preparing}},
      {"sealing", {Phase::stopped, Phase::sealing, Phase::preparing}},
      {"sealed", {Phase::stopped, Phase::sealed, Phase::preparing}},
      {"landing", {Phase::stopped, Phase::sealed, Phase::landing}},
      {"landed", {Phase::stopped, Phase::sealed, Phase::landed}},
      {"probing", {Phase::stopped, Phase::sealed, Phase::probing}},
      {"open", {Phase::parked, Phase::sealed, Phase::opened}},
      {"finishing", {Phase::gone, Phase::lifted, Phase::opened}},
      {"reverting", {Phase::reverted, Phase::reverted, Phase::reverted}},
      {"rolling_back", {Phase::recovered, Phase::reverted, Phase::cleaned}}};
  Findings found{.phase = phases.at(name_of(move.state)).at(static_cast<size_t>(role))};
  if (found.phase == Phase::recovered && box != move.source) found.phase = Phase::reverted;
  if (found.phase == Phase::stopped) {
    found.held = found.fenced = found.stopped = true;
    found.has_data = box == move.source;
  }
  if (move.state == State::preparing) {
    found.staged = 2;
    found.ready = true;
  }
  if (found.phase == Phase::sealed) {
    found.tombstone = move.id;
    for (const ItemInfo* item : sealer_items) found.items.push_back({item->id, ItemStatus::ok});
  }
  if (found.phase == Phase::landed || found.phase == Phase::probing || found.phase == Phase::opened) {
    for (const ItemInfo* item : landing_items) found.items.push_back({item->id, ItemStatus::ok});
  }
  return found;
}

// Returns evidence that every box is alive, and has done the work of `state`.
inline Evidence evidence_in(State state, Mode mode = Mode::offline) {
  Evidence evidence{.record = record_in(state, mode), .now = test_time, .fleet = fleet_of({ie1, ie2, uk1})};
  // A fleet entry does not list an instance whose row the move holds.
  if (properties(state).course != Course::forward)
    evidence.fleet.boxes.at(evidence.record.holder).hosts = {{.host = acme, .running = true}};
  if (state == State::none) return evidence;
  const Move& move = evidence.move();
  const auto add_report = [&](Part role, const BoxName& box) {
    evidence.reports.push_back(
        {acme, move.id.str(), role, box, test_time, state, findings_after_work(move, role, box)});
  };
  for (const BoxName& box : move.boxes) add_report(Part::source, box);
  if (move.sealer) add_report(Part::sealer, *move.sealer);
  add_report(Part::target, move.target);
  return evidence;
}

// Throws if there is no such report.
inline Report& report_in(Evidence& evidence, Part role, const BoxName& box) {
  for (Report& report : evidence.reports) {
    if (report.role == role && report.box == box) return report;
  }
  throw std::runtime_error(text("{} has no report as the {}", box, role));
}

// Replaces the report's item of the same id, or adds the item.
inline void set_item(Report& report, const Item& item) {
  std::erase_if(report.findings.items, [&](const Item& each) { return each.id == item.id; });
  report.findings.items.push_back(item);
}

inline Evidence without_reports_from(const BoxName& box, Evidence evidence) {
  std::erase_if(evidence.reports, [&](const Report& report) { return report.box == box; });
  return evidence;
}

// Makes the report say that its role has failed, because the disk is full.
inline void mark_failed(Report& report) { report.findings = {Phase::failed, "the disk is full"}; }

}  // namespace rehome::testing
