#include "sdk/cpp/types/fleet.h"

namespace rehome {

const FleetApp* FleetEntry::app(const AppName& name) const {
  for (const FleetApp& each : apps) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

const ServedHost* FleetEntry::served(const HostName& host) const {
  for (const ServedHost& each : hosts) {
    if (each.host == host) return &each;
  }
  return nullptr;
}

}  // namespace rehome
