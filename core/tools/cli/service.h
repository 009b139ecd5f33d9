// Running as a service: signals, and what systemd wants to hear.
#pragma once

#include <functional>

namespace rehome {

struct Service {
  std::function<void()> hang_up;     // For each SIGHUP.
  std::function<bool()> is_working;  // The watchdog hears from the process only while this holds.
};

// Says that the process is ready, and returns at SIGTERM or SIGINT. Signals must be held.
void serve_until_ended(const Service& service);

}  // namespace rehome
