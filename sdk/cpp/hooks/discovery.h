// The hook with which `rehome instance adopt --unit` and `rehome migrate` find out what a service consists
// of.
#pragma once

#include "sdk/cpp/hooks/hook.h"

namespace rehome {

struct DiscoveryRequest {
  std::string unit;  // Such as "shop.service".
  Path dir;          // Its data directory, if the operator has named that.
  REHOME_FIELDS(unit, dir)
};

// A local address on which a service listens.
struct ServiceListener {
  std::string address;
  int64_t port = 0;
  bool takes_loopback = false;  // A connection to 127.0.0.1 reaches it.
  REHOME_FIELDS(address, port, takes_loopback)
};

struct DiscoveredService {
  bool running = false;
  bool enabled = false;
  std::string user;                 // Empty if it is root, or an account that systemd makes up.
  std::vector<std::string> groups;  // Those that the unit names.
  Path program;
  Path dir;                     // Empty if that cannot be told.
  std::vector<Path> databases;  // Those that it has open or names, wherever they are.
  std::vector<ServiceListener> listeners;
  std::vector<std::string> triggers;  // The active socket, timer and path units that start it or a companion.
  std::vector<std::string> companions;  // Its other services, which its timers start.
  std::vector<Path> unit_files;         // Of all those units, with their drop-ins.
  std::vector<Path> config_files;   // Those that the units name, outside `dir`. Env files and scripts count.
  std::vector<std::string> others;  // The cron jobs and other units that mention `dir`.
  REHOME_FIELDS(running, enabled, user, groups, program, dir, databases, listeners, triggers, companions,
                unit_files, config_files, others)
};

// The name of the drop-in that rehome adds to each of a service's units.
constexpr const char* own_drop_in = "rehome.conf";

namespace hooks {

// The commands call runtime-systemd for it, whatever the box wires.
inline constexpr Hook<DiscoveryRequest, DiscoveredService> service_discover{
    "service.discover", 0,
    "Describes a systemd service, from its units and its processes. It changes nothing."};

}  // namespace hooks
}  // namespace rehome
