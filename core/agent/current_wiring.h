// The wiring that is in force in an agent. Each pass keeps the one that it began with.
#pragma once

#include <memory>
#include <mutex>

#include "core/host/wiring.h"

namespace rehome {

// What `rehome check` and the agent's log say is wrong, the store aside.
Problems problems_of(const Wiring& wiring);

// Any thread may use it.
class CurrentWiring {
 public:
  explicit CurrentWiring(Config config) : current_(std::make_shared<Wiring>(std::move(config))) {}

  std::shared_ptr<Wiring> current() const;
  // Reads the config file again. With any problem, nothing has changed. For one thread at a time.
  Problems reload();

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Wiring> current_;
};

// A task on the wiring that is in force now, which lasts as long as it does.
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
