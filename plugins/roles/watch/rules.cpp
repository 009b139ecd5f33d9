#include "plugins/roles/watch/rules.h"

#include <algorithm>

namespace rehome::watch {
namespace {

constexpr const char* silent_holder_rule = "silent-holder";

// Returns when the move first came to a state for which `is_wanted` holds, by the clock of the box that took
// it there.
Time entered(const Record& record, bool (*is_wanted)(State)) {
  const auto found = std::ranges::find_if(record.history, is_wanted, &Event::to);
  return found != record.history.end() ? found->at : record.move.value().started_at;
}

bool is_in_move(State state) { return state != State::none; }
bool is_decided(State state) { return properties(state).is_decided(); }
bool is_rolling_back(State state) { return state == State::rolling_back; }

Finding finding(const Record& record, Alert alert) {
  const std::string move = record.move.value().id.str();
  return {text("{}/{}/{}/{}", record.host, move, alert.rule, alert.occasion),
          {record.host, move, std::move(alert)}};
}

Finding warning(const Record& record, const char* rule, std::string subject) {
  return finding(record, {rule, std::move(subject), PageLevel::warning});
}

// Returns the boxes without which the move cannot end.
std::vector<BoxName> awaited_boxes(const Move& move) {
  std::vector<BoxName> boxes = move.boxes;
  if (move.state != State::reverting && move.state != State::finishing) boxes.push_back(move.target);
  std::erase_if(boxes, [&](const BoxName& box) { return move.is_lost(box); });
  return boxes;
}

std::string some_of(const std::vector<HostName>& hosts) {
  constexpr size_t most_named = 5;
  if (hosts.size() <= most_named) return join(hosts);
  // The agent passes on no more of one holder's instances than this.
  constexpr size_t most_known = 1000;
  return text("{} and {}{} more", join(std::span(hosts).first(most_named)),
              hosts.size() >= most_known ? "at least " : "", hosts.size() - most_named);
}

}  // namespace

// The deadline covers every phase until the source has the instance back, because the app may be down for all
// of that time.
std::optional<Finding> overdue_release(const Record& record, Time now, const Limits& limits) {
  if (record.state() != State::rolling_back) return std::nullopt;
  const Move& move = record.move.value();
  Alert alert{.rule = "release-overdue", .ended = move.rollback && move.rollback->recovered};
  if (alert.ended) return finding(record, alert);
  const Duration overdue = now - entered(record, is_rolling_back) - limits.release;
  // A stuck move has paged already, and after `move resolve` it gets the full deadline again.
  const auto is_recent_resolution = [&](const Event& event) {
    return is_resolution(event.step) && now - event.at < limits.release;
  };
  if (overdue < 0ms || move.stuck || std::ranges::any_of(record.history, is_recent_resolution))
    return std::nullopt;
  alert.occasion = overdue / 1h + 1;
  alert.subject =
      text("the rollback is past its deadline of {}, and box {} stays fenced until box {} has let go",
           format_duration(limits.release), move.source, move.target);
  return finding(record, alert);
}

std::optional<Finding> long_preparation(const Record& record, Time now, const Limits& limits) {
  if (record.state() != State::preparing || now - entered(record, is_in_move) < limits.preparing)
    return std::nullopt;
  return warning(record, "no-round",
                 text("the move has been preparing for {}, and box {} has no usable round",
                      format_duration(limits.preparing), record.move.value().target));
}

std::optional<Finding> long_closing(const Record& record, Time now, const Limits& limits) {
  if (!record.move || record.move->mode != Mode::live || record.move->stuck || !is_decided(record.state()) ||
      now - entered(record, is_decided) < limits.closing) {
    return std::nullopt;
  }
  return warning(record, "slow-close",
                 text("the move has been {} for {}, and is in state {}",
                      properties(record.state()).goes_back() ? "going back" : "closing",
                      format_duration(limits.closing), record.state()));
}

std::optional<Finding> silent_slot(const Record& record, const Silences& silences) {
  if (!record.move || record.move->stuck) return std::nullopt;
  for (const BoxName& box : awaited_boxes(*record.move)) {
    const auto silence = silences.find(box);
    if (silence == silences.end()) continue;
    Finding found =
        warning(record, "silent-slot",
                text("the move keeps its slot and waits for box {}, which has been silent since {}", box,
                     silence->second.since));
    found.is_certain = silence->second.witnessed;
    return found;
  }
  return std::nullopt;
}

std::optional<Finding> silent_and_stuck(const Record& record, const Silences& silences) {
  if (!record.move || !record.move->stuck) return std::nullopt;
  BoxName marked_by;
  for (const Event& event : record.history) {
    if (event.step == Step::stuck) marked_by = BoxName::parse(event.by).value_or(BoxName());
  }
  const auto silence = silences.find(marked_by);
  if (silence == silences.end()) return std::nullopt;
  Finding found = finding(record, {.rule = "stuck",
                                   .subject = text("the move is stuck, and box {} has gone silent: {}",
                                                   marked_by, *record.move->stuck),
                                   .occasion = record.move->retries});
  found.is_certain = silence->second.witnessed;
  return found;
}

std::vector<Finding> silent_holders(const std::vector<Record>& records, const Silences& silences) {
  std::map<BoxName, std::vector<HostName>> held;
  for (const Record& record : records) {
    if (!record.move && silences.contains(record.holder)) held[record.holder].push_back(record.host);
  }
  std::vector<Finding> findings;
  for (const auto& [box, hosts] : held) {
    const Silence& silence = silences.at(box);
    const Alert alert{
        .rule = silent_holder_rule,
        .subject = text("box {} has been silent since {}, and holds {}", box, silence.since, some_of(hosts)),
        .occasion = silence.since.unix_ms,
        .command = "rehome box list"};
    findings.push_back({text("{}/{}", box, alert.occasion), {hosts.front(), "", alert}, silence.witnessed});
  }
  return findings;
}

std::vector<InstanceAlert> ended_silences(const std::vector<InstanceAlert>& open,
                                          const std::vector<Finding>& findings) {
  std::vector<InstanceAlert> ended;
  for (InstanceAlert incident : open) {
    const auto is_its_cause = [&](const Finding& found) {
      return found.alert.alert.rule == silent_holder_rule &&
             found.alert.alert.occasion == incident.alert.occasion;
    };
    if (incident.alert.rule != silent_holder_rule || std::ranges::any_of(findings, is_its_cause)) continue;
    incident.alert.ended = true;
    ended.push_back(std::move(incident));
  }
  return ended;
}

}  // namespace rehome::watch
