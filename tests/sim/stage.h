// The world as each story finds it, and as it must leave it.
#pragma once

#include "core/host/wiring.h"
#include "tests/sim/operator.h"

namespace rehome::sim {

// Which stories are told: those of an app that always runs, or of one that sleeps behind an edge.
enum class Theme { moving, sleeping };

class Stage {
 public:
  // Starts three agents, and an instance that serves on the first. It does so the same way each time.
  explicit Stage(Theme theme);

  // These two are for a story about sleep, as it begins.
  static void let_app_sleep(const SleepConfig& config);
  static void add_timer(Duration every);

  Wiring& desk_wiring() { return *desk_wiring_; }
  Faults& faults() { return faults_; }

  // Runs `story` at the desk, until it ends or a promise is broken.
  static void play(const std::function<void()>& story);
  // Faults stop, and all must come to rest: the app serves, and no move has left a trace.
  void settle();
  // A story's end: all settles, and then the power fails everywhere.
  void end();
  static void inspect_after_power_loss();

 private:
  std::unique_ptr<Wiring> desk_wiring_;
  Faults faults_;
};

// Waits for a new record, or until the time is up.
void await_news(Micros longest);

}  // namespace rehome::sim
