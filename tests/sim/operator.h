// A person at the desk, whose requests pass the real gates.
#pragma once

#include "core/tools/operations/store_move_api.h"
#include "tests/sim/faults.h"

namespace rehome::sim {

// For one simulated process.
class Operator {
 public:
  Operator(Wiring& wiring, Faults& faults) : task_(wiring), desk_(task_, "operator"), faults_(faults) {}

  // Each says whether it was carried out.
  bool start(Mode mode, const Box& target);
  bool stage(const Box& target);
  bool give(Verb verb);
  bool resolve(Resolution resolution);
  bool wish(Wish wanted);
  // Without an order, it asks for a restart.
  bool order(std::optional<SleepOrder> order);
  bool change_setting(int64_t number);
  // It does nothing unless `dead`, which is off, holds the instance.
  bool relocate(const Box& dead, const Box& target);

  // Does what a careful person would to bring the instance to rest, if there is anything to do.
  void tend();
  // Why the move waits or no other could start. Empty if one could.
  std::string obstacle();

 private:
  template <class Request>
  bool ask(std::string_view what, const Request& request);
  void free_stuck(const Move& move);

  Task task_;
  StoreMoveApi desk_;
  Faults& faults_;
};

// One that does not hold the instance.
Box& another_box();

}  // namespace rehome::sim
