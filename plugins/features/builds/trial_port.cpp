#include "plugins/features/builds/trial_port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "plugins/lib/runtime/listening.h"
#include "sdk/internal/box/stop_proof.h"

namespace rehome::builds {
namespace {

constexpr Duration look_interval = 20ms;

// Listening sockets by their names in /proc/PID/fd, each with its TCP port, or 0 for a Unix socket.
using Listeners = std::map<std::string, int64_t>;

Result<Listeners> listeners_but(int64_t port) {
  constexpr std::string_view accepts_connections = "00010000";
  Listeners names;
  std::istringstream lines(TRY(read_file("/proc/net/unix")));
  for (std::string line; std::getline(lines, line);) {
    std::string skipped;
    std::string flags;
    std::string inode;
    std::istringstream(line) >> skipped >> skipped >> skipped >> flags >> skipped >> skipped >> inode;
    if (flags == accepts_connections) names[text("socket:[{}]", inode)] = 0;
  }
  for (const auto& [name, address] : TRY(runtime::listening_addresses(0))) {
    if (address.port != port) names[name] = address.port;
  }
  return names;
}

bool has_any_open(const std::vector<FoundProcess>& processes, const Listeners& sockets) {
  for (const FoundProcess& process : processes) {
    const Path folder = text("/proc/{}/fd", process.pid);
    for (const std::string& descriptor : list_directory(folder).value_or(std::vector<std::string>())) {
      std::error_code closed;
      if (sockets.contains(std::filesystem::read_symlink(folder / descriptor, closed))) return true;
    }
  }
  return false;
}

// Finding the app's processes costs far more than listing sockets, so it is done only when one is new.
Result<bool> has_new_listener(Context& context, const Instance& instance, int64_t real_port,
                              Listeners& known) {
  Listeners fresh = TRY(listeners_but(instance.port));
  const Listeners before = std::exchange(known, fresh);
  std::erase_if(fresh, [&](const auto& each) { return before.contains(each.first); });
  if (fresh.empty()) return false;
  return std::ranges::any_of(fresh, [&](const auto& each) { return each.second == real_port; }) ||
         has_any_open(TRY(stop_evidence(context, instance, std::vector<Path>())).survivors, fresh);
}

}  // namespace

bool takes_its_port(const App& app) {
  const auto names_port = [](const std::string& word) { return word.find("{port}") != std::string::npos; };
  const auto sets_port = [&](const auto& variable) { return names_port(variable.second); };
  return std::ranges::any_of(app.command, names_port) || std::ranges::any_of(app.env, sets_port) ||
         std::ranges::any_of(app.box_env, sets_port);
}

Result<int64_t> unused_port() {
  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in any_port{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): bind takes every address so.
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port) != 0)
    return os_error(errno, "cannot find", "a free port");
  return runtime::local_port_of(socket.get());
}

Result<bool> listens_elsewhere(const std::vector<FoundProcess>& processes, int64_t port) {
  return has_any_open(processes, TRY(listeners_but(port)));
}

WatchedRun run_watched(Context& context, const Instance& instance, int64_t real_port,
                       const std::function<Status()>& run, const std::function<void()>& on_found) {
  WatchedRun watched;
  Listeners known = listeners_but(instance.port).value_or(Listeners());
  std::jthread watcher([&](const std::stop_token& stop) {
    // The last look comes after `run` has returned.
    for (bool is_last = false; !is_last && !watched.has_listened_elsewhere;) {
      std::this_thread::sleep_for(look_interval);
      is_last = stop.stop_requested();
      watched.has_listened_elsewhere = has_new_listener(context, instance, real_port, known).value_or(true);
    }
    if (watched.has_listened_elsewhere) on_found();
  });
  watched.result = run();
  watcher = {};
  return watched;
}

}  // namespace rehome::builds
