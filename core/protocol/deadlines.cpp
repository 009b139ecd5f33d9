#include "core/protocol/deadlines.h"

#include <algorithm>

#include "core/protocol/transitions.h"

namespace rehome {

namespace {

bool gives_up_cut(const Event& event) {
  return event.from == State::stopping && event.to == State::preparing;
}

}  // namespace

int64_t cuts_given_up(const Record& record) {
  return record.move ? std::ranges::count_if(record.history, gives_up_cut) : 0;
}

bool has_just_given_up_cut(const Record& record) {
  return record.move && !record.history.empty() && gives_up_cut(record.history.back());
}

Duration MoveClock::time_since(State state, const Record& record) {
  const Move& move = record.move.value();
  if (std::exchange(move_, move.id) != move.id) seen_.clear();
  // The deadlines of a cut start again with each attempt. Only the deadline for preparing keeps running.
  if (std::exchange(cuts_given_up_, cuts_given_up(record)) != cuts_given_up(record))
    std::erase_if(seen_, [](const auto& entry) { return entry.first != State::preparing; });
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration_cast<Duration>(now - seen_.try_emplace(state, now).first->second);
}

std::optional<MoveClock::Limit> MoveClock::nearest_limit(const Record& record, const Deadlines& deadlines) {
  const Move& move = record.move.value();
  if (!aborts_automatically(move)) return std::nullopt;
  const auto limit = [&](State since, const char* name, Duration allowed) {
    const Duration soak = move.state == State::probing ? move.soak : 0ms;
    return Limit{std::max(0ms, allowed + soak - time_since(since, record)),
                 text("it was still in state {} at the deadline of {}, which moves.deadlines.{} sets",
                      move.state, format_duration(allowed), name)};
  };
  if (properties(move.state).is_before_stop())
    return limit(State::preparing, "preparing", deadlines.preparing);
  const Limit cut = limit(State::stopping, "cut", deadlines.cut);
  if (!properties(move.state).target_holds()) return cut;
  const Limit landing = limit(State::landing, "landing", deadlines.landing);
  return landing.left < cut.left ? landing : cut;
}

Duration MoveClock::backoff_before_cut(const Record& record, const Deadlines& deadlines) {
  if (!has_just_given_up_cut(record)) return 0ms;
  const Duration rest = std::min(deadlines.stall, Deadlines().stall) * (int64_t{1} << cuts_given_up(record));
  // No deadline is measured from `none`, so that key is free to hold the time at which the cut was given up.
  return std::max(0ms, rest - time_since(State::none, record));
}

}  // namespace rehome
