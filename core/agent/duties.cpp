#include "core/agent/duties.h"

#include <algorithm>
#include "core/protocol/deadlines.h"

namespace rehome {
namespace {

bool is_live(const Record& record) { return record.move && record.move->mode == Mode::live; }

// Which box has the next step of a live move whose app is stopped.
Side live_pause(const Record& record) {
  return is_live(record) ? properties(record.state()).pause : Side::neither;
}

}  // namespace

std::vector<Duty> duties_of(const Record& record, const BoxName& box) {
  const std::optional<Move>& move = record.move;
  const bool rolls_back = record.state() == State::rolling_back;
  std::vector<Duty> duties;
  if (move && std::find(move->boxes.begin(), move->boxes.end(), box) != move->boxes.end()) {
    duties.push_back({rolls_back && move->source == box ? &hooks::rollback : &hooks::source, Part::source});
  }
  if (move ? move->sealer == box : record.staging && record.holder == box) {
    // The tombstone has to go before the source can serve again, and an audit comes before the parking.
    const bool is_first =
        record.state() == State::reverting || (is_live(record) && record.state() == State::open);
    duties.insert(is_first ? duties.begin() : duties.end(), {&hooks::sealer, Part::sealer});
  }
  if (move ? move->target == box : record.staging && record.staging->target == box) {
    duties.push_back({rolls_back ? &hooks::rollback : &hooks::landing, Part::target});
  }
  return duties;
}

bool works_beside_app(const Record& record, const BoxName& box) {
  return !record.move || (record.state() == State::preparing && record.move->source == box);
}

bool is_in_pause(const Record& record, const BoxName& box) {
  return (live_pause(record) == Side::source && record.move->source == box) ||
         (live_pause(record) == Side::target && record.move->target == box);
}

bool may_keep_app_waiting(const Record& record, const BoxName& box) {
  const bool has_gone_back =
      (is_live(record) && record.state() == State::reverting) || has_just_given_up_cut(record);
  return (live_pause(record) != Side::neither || has_gone_back) && record.move->source == box &&
         !record.move->is_lost(box);
}

bool awaits_cut(const Record& record, const BoxName& box) {
  return live_pause(record) == Side::source && record.move->target == box;
}

bool is_stuck_on(const Record& record, const BoxName& box) {
  if (!record.move || !record.move->stuck) return false;
  const auto mark = std::find_if(record.history.rbegin(), record.history.rend(),
                                 [](const Event& event) { return event.step == Step::stuck; });
  return mark != record.history.rend() && mark->by == box.str();
}

}  // namespace rehome
