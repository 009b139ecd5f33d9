// What runtime-command knows of systemd, for a `start` command of the form `systemctl ... start ... UNIT`.
#pragma once

#include "plugins/runtimes/runtime-command/service_manager.h"

namespace rehome::runtime {

class SystemdUnit {
 public:
  // Nothing if the command has another form.
  static std::optional<SystemdUnit> started_by(const Call& call, const Instance& instance,
                                               const Arguments& start);

  // The sockets, timers and paths that activate it.
  std::vector<std::string> triggers() const;
  // Whether its last start was refused, by the guard or at the start limit. `systemctl start` may then have
  // exited with 0.
  bool was_refused() const;

  // While a service is fenced, its socket or timer may trigger it again and again. The guard refuses each
  // start, but systemd counts it. At its start limit it refuses rehome's start too, and closes the socket.
  // This undoes both, and says whether it did. With no `triggers`, it tries the socket of the same name.
  bool reset_start_limit(std::vector<std::string> triggers) const;

  // Why systemd could not start it even with the data in place, as a sentence. Empty if no reason is known.
  Result<std::string> why_cannot_start(bool may_be_masked) const;

 private:
  SystemdUnit(const Call& call, const Instance& instance, Arguments start, size_t verb)
      : call_(call), instance_(instance), start_(std::move(start)), verb_(verb) {}

  // The start command with another verb and unit.
  Arguments command(const char* verb, const std::string& unit) const;
  // Empty if it cannot be read.
  std::string property(const char* name) const;
  bool manages_this_box() const;

  const Call& call_;
  const Instance& instance_;
  Arguments start_;
  size_t verb_;  // Its place in `start_`.
};

}  // namespace rehome::runtime
