#include "core/agent/reporter.h"

#include "core/host/store_deadline.h"
#include "core/protocol/evidence.h"
#include "core/protocol/records.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Status Reporter::switch_to(Task& task, const std::string& operation, bool is_one_of_many) {
  is_one_of_many_ = is_one_of_many;
  if (operation == operation_) return {};
  unpublished_.clear();
  if (!operation_.empty()) TRY(remove_reports(task, operation_));
  operation_ = operation;
  stored_.clear();
  return {};
}

Status Reporter::remove_reports(Task& task, const std::string& operation) const {
  const BoxName& box = services_.box.name;
  for (const std::string_view part : names_of<Part>()) {
    TRY(task.call(hooks::store_remove, keys::report(host_, operation, part, box)));
  }
  TRY(task.call(hooks::store_remove, keys::progress(host_, operation, box)));
  TRY(task.call(hooks::store_remove, keys::source_facts(host_, operation)));
  return {};
}

Result<std::optional<Report>> Reporter::stored(Task& task, Part part) {
  if (!stored_.contains(part))
    stored_[part] = TRY(read_report(task, host_, operation_, part, services_.box.name));
  return stored_[part];
}

std::vector<Report> Reporter::newest() const {
  std::vector<Report> reports;
  reports.reserve(unpublished_.size() + stored_.size());
  for (const auto& [part, report] : unpublished_) reports.push_back(report);
  for (const auto& [part, report] : stored_) {
    if (report && !unpublished_.contains(part)) reports.push_back(*report);
  }
  return reports;
}

void Reporter::add(const Report& report) {
  const std::vector<Report> known = newest();
  const Report* previous = find_report(known, report.role, report.box);
  has_new_phase_ = has_new_phase_ || previous == nullptr || previous->findings.phase != report.findings.phase;
  unpublished_[report.role] = report;
}

void Reporter::add(const std::vector<Event>& events) {
  events_.insert(events_.end(), events.begin(), events.end());
  has_news_ = has_news_ || !events.empty();
}

Status Reporter::flush(Task& task) {
  for (const Event& event : std::exchange(events_, {})) services_.events.log_event(event);
  if (std::exchange(has_new_phase_, false) && !is_one_of_many_) services_.heartbeat.mark_stale();
  Status published;
  while (published && !unpublished_.empty()) {
    published = publish(task, unpublished_.begin()->second);
    if (published) unpublished_.erase(unpublished_.begin());
  }
  // The bump must not be cancelled, and the change that it announces may itself have cancelled this turn.
  Task uninterrupted(task.wiring());
  uninterrupted.bound_store_calls(task.store_deadline());
  if (std::exchange(has_news_, false)) bump_serial(uninterrupted);
  return published;
}

Status Reporter::publish(Task& task, Report report) {
  // The fleet entry is written before a report, except in a live cut (live_cut.h). No gate of the cut reads
  // the entry, and its write would not be bound by the cut's store deadline.
  const bool is_in_cut =
      task.store_deadline() != nullptr && task.store_deadline()->is_set() && report.state != State::reverting;
  if (!is_in_cut && !is_one_of_many_) TRY(services_.heartbeat.flush());
  const std::optional<Report> previous = stored_[report.role];
  // Skips a write that would only refresh the time. On a store that limits writes to one key, it would delay
  // this turn and the next report.
  const Duration stays_fresh =
      is_one_of_many_ ? std::min(task.wiring().config().moves.heartbeat, services_.box.silent_after / 4)
                      : 0ms;
  if (previous && std::chrono::abs(task.now() - previous->at) <
                      std::max(stays_fresh, 2 * services_.heartbeat.write_interval())) {
    report.at = previous->at;
    if (encode(report) == encode(*previous)) return {};
  }
  // If the write fails, it may still have taken effect, so the next pass reads what the store really has.
  stored_.erase(report.role);
  report.at = task.now();
  TRY(put_object(task, keys::report(host_, operation_, name_of(report.role), report.box), report));
  stored_[report.role] = report;
  has_news_ = has_news_ || !previous || previous->revision != report.revision ||
              encode(previous->findings) != encode(report.findings);
  return {};
}

}  // namespace rehome
