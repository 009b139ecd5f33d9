#include "core/tools/cli/service.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>

#include "core/config/setting.h"
#include "core/tools/cli/shell.h"

namespace rehome {
namespace {

// The protocol is sd_notify(3)'s. With no service manager, nobody listens.
void notify_manager(std::string_view state) {
  std::string name = from_environment("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.starts_with('@')) name.front() = '\0';
  if (name.empty() || name.size() > sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL | MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size()));
}

// Nothing when no watchdog is set for this process.
std::optional<Duration> watchdog_interval() {
  const std::string pid = from_environment("WATCHDOG_PID");
  const int64_t microseconds = config::whole_number(from_environment("WATCHDOG_USEC")).value_or(0);
  if (microseconds <= 0 || (!pid.empty() && pid != std::to_string(::getpid()))) return std::nullopt;
  return std::max(10ms, Duration(microseconds / 1000 / 4));
}

}  // namespace

void serve_until_ended(const Service& service) {
  const std::optional<Duration> watchdog = watchdog_interval();
  notify_manager("READY=1");
  for (int signal = 0; signal != SIGTERM && signal != SIGINT; signal = await_signal(watchdog.value_or(1h))) {
    if (signal == SIGHUP) {
      notify_manager("RELOADING=1");
      service.hang_up();
      notify_manager("READY=1");
    }
    if (watchdog && service.is_working()) notify_manager("WATCHDOG=1");
  }
  notify_manager("STOPPING=1");
}

}  // namespace rehome
