// What a story about a sleeping app has beside its moves and faults: clients, a timer, and an operator who
// gives orders, changes settings and relocates. Most of it is timed to meet a step of a sleep, a wake or an
// eviction.
#pragma once

#include "tests/sim/stage.h"

namespace rehome::sim {

class SleepPlot {
 public:
  // The dice choose the app's config and its timer, which are put in force.
  explicit SleepPlot(Stage& stage);

  // Starts the clients and the other operator. They go on until end().
  void begin();
  // Waits for a moment at which a move is worth beginning. It may relocate the instance, and then returns
  // false.
  bool prepare_move(Operator& person);
  // Ends the story as Stage::end() does. Before that, the instance must fall asleep, be evicted and be woken
  // by its timer, as far as its config asks for that.
  void end();

  bool has_faults() const { return has_faults_; }

 private:
  void await_cue() const;
  void send_requests() const;
  void keep_house();
  void do_deed(Operator& person);
  void strike_holder();
  void expect_rest() const;

  Stage& stage_;
  SleepConfig config_;
  bool has_faults_ = !dice().one_in(4);
  uint64_t strikes_left_ = has_faults_ ? dice().below(4) : 0;
  int64_t setting_ = 0;
  std::vector<const Process*> players_;
  bool is_over_ = false;
};

}  // namespace rehome::sim
