// What can go wrong in the simulated world.
#pragma once

#include "tests/sim/box.h"

namespace rehome::sim {

REHOME_ENUM(Fault, kill, restart, power_loss, kill_then_power_loss, freeze, partition, unreliable_store,
            full_disk, io_error, io_error_then_power_loss, clock_jump, unsteady_clock, app_crash, sickness,
            stray, source_copy_changed, target_copy_changed, database_hidden, segment_rotten)

// Whether the fault is of a kind that can strike at such a moment.
bool fits(Fault fault, Moment moment);

// Every fault passes by itself, but for damage to data.
class Faults {
 public:
  // Gives an errno if the file operation at hand is to fail. The caller may not survive it.
  int strike(Fault fault, Box& box);
  // Undoes the damage, as an operator would.
  void mend();
  // Ends at once whatever still lasts.
  void calm();

  // The most that a fault lasts.
  Micros longest = 1s;

 private:
  Micros duration() const { return dice().between(5ms, longest); }
  bool damage(Fault fault);
  void cut_power_in(Micros delay, Box& box);

  std::vector<std::function<void()>> repairs_;
  bool is_calm_ = false;
};

}  // namespace rehome::sim
