#include "core/notify/rules.h"

#include <algorithm>

namespace rehome {
namespace {

constexpr const char* stuck_rule = "stuck";

}  // namespace

InstanceAlert alert_for(const Record& record, Alert alert) {
  return {record.host, record.move ? record.move->id.str() : "", std::move(alert)};
}

InstanceAlert stuck_alert(const Record& record) {
  const Move& move = record.move.value();
  return alert_for(record, {.rule = stuck_rule,
                            .subject = text("the move is stuck: {}", move.stuck.value_or("")),
                            .occasion = move.retries});
}

std::optional<InstanceAlert> stuck_alert_of_lost_box(const Record& record) {
  const Move& move = record.move.value();
  std::optional<InstanceAlert> found;
  int64_t epoch = 0;
  for (const Event& event : record.history) {
    if (is_resolution(event.step)) ++epoch;
    if (event.step != Step::stuck || !move.is_lost(BoxName::parse(event.by).value_or(BoxName()))) continue;
    found = alert_for(
        record, {.rule = stuck_rule,
                 .subject = text("the move was stuck on box {}, which has been declared lost", event.by),
                 .occasion = epoch});
  }
  return found;
}

InstanceAlert start_check_alert(const Record& record, const std::string& refusal) {
  InstanceAlert alert = alert_for(record, {start_check_rule, refusal});
  if (!record.move && record.last) alert.move = record.last->id.str();
  return alert;
}

std::optional<InstanceAlert> undone_move_alert(const Record& record, const BoxName& box) {
  if (!record.last || record.last->outcome == MoveOutcome::done) return std::nullopt;
  const LastMove& last = *record.last;
  const bool source_is_lost = std::ranges::count(last.lost, last.source) > 0;
  if (box != (source_is_lost ? last.target : last.source)) return std::nullopt;
  const bool rolled_back = last.outcome == MoveOutcome::rolled_back;
  const std::string subject = text(
      "the move to box {} was {}: {}{}", last.target, rolled_back ? "rolled back" : "reverted",
      last.reason.empty() ? "it was aborted" : last.reason, last.warning.empty() ? "" : "; " + last.warning);
  return InstanceAlert{record.host,
                       last.id.str(),
                       {.rule = rolled_back ? "rolled-back" : "reverted",
                        .subject = subject,
                        .level = PageLevel::warning,
                        .command = text("rehome move log {}", record.host)}};
}

bool shows_move_of(const std::optional<Record>& record, const Firing& firing) {
  return record && record->move && record->move->id.str() == firing.page.move;
}

bool cause_has_ended(const std::optional<Record>& record, const Firing& firing) {
  // A missing record may mean that the store has lost it, which says nothing about the cause.
  if (!record) return false;
  const Page& page = firing.page;
  // A refused start does not end with a move. While the instance is placed on this box, only the code that
  // starts the app can tell that it has ended.
  if (page.rule == start_check_rule) return record->wish == Wish::deleted || record->holder != page.box;
  if (!shows_move_of(record, firing)) return !page.move.empty();
  return page.rule == stuck_rule && (!record->move->stuck || record->move->retries != firing.occasion);
}

}  // namespace rehome
