#include "core/moves/deadlines.h"

#include "core/moves/transitions.h"

namespace rehome {

Duration MoveClock::time_since(State state, const Move& move) {
  if (std::exchange(move_, move.id) != move.id) seen_.clear();
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration_cast<Duration>(now - seen_.try_emplace(state, now).first->second);
}

std::optional<MoveClock::Limit> MoveClock::limit_of(const Move& move, const Deadlines& deadlines) {
  if (!goes_back_by_itself(move)) return std::nullopt;
  const auto limit = [&](State since, const char* name, Duration allowed) {
    const Duration soak = move.state == State::probing ? move.soak : 0ms;
    return Limit{std::max(0ms, allowed + soak - time_since(since, move)),
                 text("it was still in state {} at the deadline of {}, which moves.deadlines.{} sets",
                      move.state, format_duration(allowed), name)};
  };
  if (move.state == State::preparing) return limit(State::preparing, "preparing", deadlines.preparing);
  const Limit cut = limit(State::stopping, "cut", deadlines.cut);
  if (move.state < State::landing) return cut;
  const Limit landing = limit(State::landing, "landing", deadlines.landing);
  return landing.left < cut.left ? landing : cut;
}

}  // namespace rehome
