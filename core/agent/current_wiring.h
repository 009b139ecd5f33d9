// Holds the wiring that is in force in an agent: its config, and the plugins that serve each hook. A reload
// replaces the wiring, while work that has begun keeps the one that it began with. `rehome agent` owns the
// holder, and every part of the agent makes its tasks from it.
#pragma once

#include <memory>

#include "core/host/wiring.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome {

// Returns what is wrong with the config, the plugins, the key and the apps, for `rehome check` and the
// agent's log. It does not check the store.
Problems problems_of(const Wiring& wiring);

// Any thread may use it.
class CurrentWiring {
 public:
  explicit CurrentWiring(Config config) : current_(std::make_shared<Wiring>(std::move(config))) {}

  // The wiring and its plugins stay alive for as long as the pointer is kept.
  std::shared_ptr<Wiring> current() const;
  // Reads the config file again, and puts it in force. It refuses a change that needs a restart, that would
  // strand an instance, that adds a problem, or under which a store fails its probe; it then returns the
  // reasons, and nothing has changed. Only one thread at a time may call it.
  Problems reload();
  // Counts the reloads that changed how a store is reached, and could not probe it.
  int64_t unprobed_reloads() const;

 private:
  mutable Mutex mutex_;
  std::shared_ptr<Wiring> current_ GUARDED_BY(mutex_);
  int64_t unprobed_reloads_ GUARDED_BY(mutex_) = 0;
};

// A Task on the wiring that is in force now. It keeps that wiring alive until it goes out of scope.
class ScopedTask {
 public:
  explicit ScopedTask(const CurrentWiring& current_wiring, std::stop_token stop = {})
      : wiring_(current_wiring.current()), task_(*wiring_, std::move(stop)) {}

  Task& task() { return task_; }

 private:
  std::shared_ptr<Wiring> wiring_;
  Task task_;
};

}  // namespace rehome
