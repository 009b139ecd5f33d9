// What the store shows of an instance's move: all that the gates and the status view decide from.
#pragma once

#include "core/protocol/fleet.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

struct Evidence {
  Record record;
  Time now;
  Duration silent_after = 2min;
  std::vector<Report> reports;  // Only those that count.
  Fleet fleet;                  // Only the participants.
  // In the states whose gate rests on the seal: why it is no good, if it is not.
  std::optional<std::string> seal_problem;

  const Move& move() const { return record.move.value(); }
  const Report* report(Part role, const BoxName& box) const { return find_report(reports, role, box); }
  bool is_fresh(const Report& report) const { return now - report.at < silent_after; }
};

// The id under which boxes report on the record's move or staging; empty when it has neither.
std::string operation_of(const Record& record);

// Nothing unless a valid report of this host, operation, role and box is under its own key.
Result<std::optional<Report>> read_report(Context& context, const HostName& host,
                                          const std::string& operation, Part role, const BoxName& box);
Result<Evidence> gather_evidence(Context& context, const Config& config, const Record& record);

std::vector<LeftBehind> left_behind(const Evidence& evidence);
std::vector<BoxName> remaining_sources(const Evidence& evidence);
std::vector<BoxName> boxes_with_data(const Evidence& evidence);

}  // namespace rehome
