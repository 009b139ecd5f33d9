// When a standby copy is sent anew, and when its next round is due.
#pragma once

#include <algorithm>

#include "sdk/cpp/types/lane.h"

namespace rehome::standby {

// Whether the rounds after the first are over `times` their allowance. That is as many bytes as the first
// has, and a count that grows with those, so that sending all again costs a large instance little for each
// round.
inline bool is_overgrown(const std::vector<Round>& rounds, int64_t times = 1) {
  constexpr int64_t mebibyte = int64_t{1} << 20U;
  if (rounds.empty()) return false;
  const int64_t first = rounds.front().stored_bytes();
  int64_t later = -first;
  for (const Round& round : rounds) later += round.stored_bytes();
  return later > times * std::max(first, mebibyte) ||
         std::ssize(rounds) > times * std::clamp<int64_t>(first / mebibyte, 32, 512);
}

// At most about this much is stored when the lane's data is sent anew.
inline int64_t size_if_sent_anew(const std::vector<Round>& rounds) {
  int64_t stored = 0;
  for (const Round& round : rounds) stored += round.stored_bytes();
  return rounds.empty() ? 0 : std::min(stored, rounds.back().bytes + rounds.back().bytes / 16);
}

// A copy is as of the start of its round, and must serve until the next round has ended. So the pause between
// them leaves room for two rounds and some more. Rounds that are too slow for that still leave the app some
// rest.
inline Duration rest_after(Duration round, Duration interval) {
  return std::max(interval / 4, interval * 3 / 4 - 2 * round);
}

}  // namespace rehome::standby
