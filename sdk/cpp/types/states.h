// The states of a move, and what each one allows.
//
// Code asks `properties(state)` instead of listing states. docs/architecture.md has the recipe for a new
// state. The steps between states are in core/protocol/transitions.cpp, and the conditions for leaving one
// are in core/protocol/gates.cpp.
#pragma once

#include <algorithm>
#include <array>

#include "sdk/cpp/base/enum.h"

namespace rehome {

// The names are stored in records and shown in JSON. docs/moves.md describes each state.
REHOME_ENUM(State, none, preparing, stopping, sealing, sealed, landing, landed, probing, open, finishing,
            reverting, rolling_back)
REHOME_FORBID_ORDERING(State)

// The two ends of a move.
enum class Side { neither, source, target };

// Where a move is heading.
enum class Course {
  before_stop,  // The app still serves on the source, or there is no move.
  forward,      // The app is stopping or has stopped on the source, and the move is not yet committed.
  committed,    // The instance stays on the target.
  back,         // The instance returns to the source.
};

// Whether the record cites a seal.
enum class SealStatus { absent, being_written, written, unknown };

// One row of the table.
struct StateProperties {
  State state;
  Course course;
  Side holder;  // Which box the record names as the instance's holder.
  Side pause;   // While the app runs nowhere: which box has the next step of the move.
  SealStatus seal;
  bool target_may_have_run;  // The app may have taken writes on the target.

  // False during the pause. When true, the holder may still be fenced, as while a rollback returns data.
  constexpr bool app_may_run() const { return pause == Side::neither; }
  constexpr bool is_before_stop() const { return course == Course::before_stop; }
  constexpr bool is_committed() const { return course == Course::committed; }
  constexpr bool goes_back() const { return course == Course::back; }
  // Whether the direction is settled, so that only the closing work is left.
  constexpr bool is_decided() const { return is_committed() || goes_back(); }
  constexpr bool target_holds() const { return holder == Side::target; }
  // Whether the source has no more data to send, because it has handed over or the move goes back.
  constexpr bool is_past_cut() const { return target_holds() || goes_back(); }
};

// In the order of the enumerators.
// clang-format off
inline constexpr std::array<StateProperties, count_of<State>()> state_table{{
  // state              course               holder        pause          seal                       target ran
  {State::none,         Course::before_stop, Side::source, Side::neither, SealStatus::absent,        false},
  {State::preparing,    Course::before_stop, Side::source, Side::neither, SealStatus::absent,        false},
  {State::stopping,     Course::forward,     Side::source, Side::source,  SealStatus::absent,        false},
  {State::sealing,      Course::forward,     Side::source, Side::source,  SealStatus::being_written, false},
  {State::sealed,       Course::forward,     Side::source, Side::source,  SealStatus::written,       false},
  {State::landing,      Course::forward,     Side::target, Side::target,  SealStatus::written,       false},
  {State::landed,       Course::forward,     Side::target, Side::target,  SealStatus::written,       false},
  {State::probing,      Course::forward,     Side::target, Side::neither, SealStatus::written,       true},
  {State::open,         Course::committed,   Side::target, Side::neither, SealStatus::written,       true},
  {State::finishing,    Course::committed,   Side::target, Side::neither, SealStatus::written,       true},
  {State::reverting,    Course::back,        Side::source, Side::neither, SealStatus::unknown,       false},
  {State::rolling_back, Course::back,        Side::source, Side::neither, SealStatus::written,       true},
}};
// clang-format on

constexpr const StateProperties& properties(State state) {
  return state_table.at(static_cast<size_t>(state));
}

static_assert(std::ranges::all_of(state_table,
                                  [](const auto& row) { return &properties(row.state) == &row; }),
              "state_table needs one row for each state, in the order of the enum");

}  // namespace rehome
