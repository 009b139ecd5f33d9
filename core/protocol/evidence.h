// A snapshot of what the store says about one instance: its record, and the reports and fleet entries of the
// boxes in its move.
//
// The gates, the resolutions and the status view are pure functions of an Evidence. `gather_evidence` reads
// one from the store, and a test can build one by hand.
#pragma once

#include "core/protocol/fleet.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// The objects are read one after the other, so a report can be older or newer than the record.
struct Evidence {
  Record record;
  Time now;
  Duration silent_after = 2min;  // A report or fleet entry of this age is stale.
  std::vector<Report> reports;   // The valid reports on the record's move or staging.
  Fleet fleet;                   // The entries of the holder and of the boxes that take part.
  // Why the seal that the record cites is invalid. It is empty if the seal is valid, and also if it was not
  // checked because the state's gate does not depend on it.
  std::optional<std::string> seal_problem;

  // Requires a move in flight.
  const Move& move() const { return record.move.value(); }

  // Returns null if the box has no report for the role.
  const Report* report(Part role, const BoxName& box) const { return find_report(reports, role, box); }
  bool is_fresh(const Report& report) const { return now - report.at < silent_after; }
};

// Returns the id under which boxes store their reports: the id of the move, or that of the lane if data is
// being staged. Returns "" if the record has neither.
std::string operation_of(const Record& record);

// Reads one report. Returns nothing if it is absent. A report that cannot be parsed, or whose content does
// not match its key, is logged and treated as absent. Fails only if the store does.
Result<std::optional<Report>> read_report(Context& context, const HostName& host,
                                          const std::string& operation, Part role, const BoxName& box);

// Reads the reports and fleet entries that belong to `record`, and checks the seal if the state's gate needs
// that. Writes nothing. Fails only if the store does.
Result<Evidence> gather_evidence(Context& context, const Config& config, const Record& record);

// Returns the paths that the sources keep, from the record if it has them and otherwise from the reports.
// Returns none for a move that goes back. Requires a move in flight.
std::vector<LeftBehind> left_behind(const Evidence& evidence);

// Returns the move's source boxes, except those declared lost, for which no gate waits. Requires a move in
// flight.
std::vector<BoxName> remaining_sources(const Evidence& evidence);

// Returns the remaining sources that report data at the instance's paths. Requires a source report from each
// of the remaining sources.
std::vector<BoxName> boxes_with_data(const Evidence& evidence);

}  // namespace rehome
