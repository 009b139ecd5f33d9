// What an agent tells whoever monitors it.
#pragma once

#include "core/notify/move_tally.h"

namespace rehome {

struct AgentServices;

// Any thread may use it.
class AgentStatus {
 public:
  explicit AgentStatus(const BoxName& box) : moves_(box) {}

  struct Copy {
    Time at;
    bool is_made = false;   // Otherwise `at` is when this agent began to try.
    Duration period = 0ms;  // The instance's interval, if that has been stretched to spare the app.
  };

  void see(const Record& record) { moves_.see(record); }
  // With nothing: the host is to have no standby copy here. One that it should have and lacks counts as made
  // now.
  void note_copy(const HostName& host, std::optional<Time> at, Duration period = 0ms);
  void expect_copy(const HostName& host, Time now);
  std::map<HostName, Copy> copies() const;

  // The agent's loop calls this before each step, none of which takes longer than a few calls of a hook.
  void pulse();
  bool is_turning() const;

  std::string metrics(const AgentServices& services) const;
  std::vector<std::string> problems(const AgentServices& services) const;

 private:
  static constexpr Duration longest_step = 3min;

  MoveTally moves_;
  mutable std::mutex mutex_;
  std::map<HostName, Copy> copies_;
  Deadline next_pulse_{longest_step};
};

}  // namespace rehome
