// The special handling of systemd. It applies when the `start` command has the form `systemctl
// ... start ... UNIT`, and derives its other systemctl commands from that one.
#pragma once

#include "plugins/lib/service/service_manager.h"

namespace rehome::runtime {

// The output of `systemctl show`, in which a property with several values has a line for each.
class Properties {
 public:
  explicit Properties(std::string_view output) {
    for (const std::string_view line : split(output, '\n')) {
      const size_t equals = line.find('=');
      if (equals != std::string_view::npos && equals + 1 < line.size())
        values_[std::string(line.substr(0, equals))].emplace_back(line.substr(equals + 1));
    }
  }

  std::vector<std::string> all(const std::string& name) const {
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : std::vector<std::string>();
  }
  std::string one(const std::string& name) const { return join(all(name), " "); }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

// Lives for one hook call, and borrows the call and the instance. Each query runs systemctl.
class SystemdUnit {
 public:
  // Returns nothing if the command has another form.
  static std::optional<SystemdUnit> started_by(const Call& call, const Instance& instance,
                                               const Arguments& start);

  // Returns the socket, timer and path units that activate this one.
  std::vector<std::string> triggers() const;
  // Returns true if the last start was refused, by the guard or at the start limit. `systemctl start` may
  // have exited with 0 even so.
  bool was_refused() const;

  // While a service is fenced, its socket or timer may trigger it again and again. The guard refuses each
  // start, but systemd counts them. At the start limit, systemd refuses rehome's start too, and closes the
  // socket. This function undoes both, and returns true if the service was reset. If `triggers` is empty, it
  // tries the socket of the same name.
  bool reset_start_limit(std::vector<std::string> triggers) const;

  // Returns a sentence that says why systemd could not start the unit even with the data in place, or an
  // empty string if no reason is known.
  Result<std::string> why_cannot_start(bool may_be_masked) const;

  // Returns the properties that say as whom and with which variables the unit's commands run. Returns nothing
  // if it is not a unit of this box's system manager.
  Result<std::optional<Properties>> execution_properties() const;
  // Returns the journalctl command for the last {lines} of its log, or nothing if it is not on this box.
  Arguments journal_command() const;

 private:
  SystemdUnit(const Call& call, const Instance& instance, Arguments start, size_t verb)
      : call_(call), instance_(instance), start_(std::move(start)), verb_(verb) {}

  // Returns the start command with another verb and unit.
  Arguments command(const char* verb, const std::string& unit) const;
  // Returns an empty string if the property cannot be read.
  std::string property(const char* name) const;
  bool manages_this_box() const;

  const Call& call_;
  const Instance& instance_;
  Arguments start_;
  size_t verb_;  // The index of the verb in `start_`.
};

}  // namespace rehome::runtime
