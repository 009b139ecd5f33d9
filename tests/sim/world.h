// All that a story is about: three boxes, an operator's machine, the store, and the judge.
#pragma once

#include <deque>

#include "tests/sim/box.h"
#include "tests/sim/copy_judge.h"
#include "tests/sim/judge.h"
#include "tests/sim/sleep_judge.h"
#include "tests/sim/store.h"

namespace rehome::sim {

struct World {
  World();

  // Null for a name that no box has.
  Box* find(const BoxName& name);
  // The calling process's.
  Box& own_box();
  // Gives an errno for a file operation that is to fail. The caller may not survive it.
  int reach(Box& box, Moment moment) const { return at_moment ? at_moment(box, moment) : 0; }
  // It is woken at each step of a sleep, a wake or an eviction.
  const void* cue() const { return &sleep_judge; }

  std::deque<Box> boxes;
  std::optional<Box> desk;
  Store store;
  Judge judge;
  CopyJudge copy_judge;
  SleepJudge sleep_judge;
  std::function<int(Box&, Moment)> at_moment;
  // How the app behaves.
  bool uses_wal = true;
  Micros write_interval = 1s;
  const Box* is_read_only_on = nullptr;
  // In a story about sleep, each box has an edge, and the app writes only for a client.
  bool has_edges = false;
  SleepConfig sleep_config;
  bool dawdles_at_points = false;  // An agent may be slow at the steps that wake cue().

  // How often each transition, fault point, fault and so on was reached, by "KIND: NAME".
  std::map<std::string, int64_t> tally;
  bool is_traced = false;
};

// The stand-ins that plugins call can reach it in no other way.
World& world();

void trace(std::string_view line);

template <class... Args>
void tell(Format<Args...> line, const Args&... args) {
  if (world().is_traced) trace(text<Args...>(line, args...));
}

inline void count(std::string_view kind, std::string_view name) {
  ++world().tally[text("{}: {}", kind, name)];
}

}  // namespace rehome::sim
