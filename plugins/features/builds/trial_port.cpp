#include "plugins/features/builds/trial_port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <sstream>

#include "plugins/lib/runtime/listening.h"

namespace rehome::builds {
namespace {

// Returns the listening Unix sockets, named as in /proc/PID/fd.
Result<std::set<std::string>> unix_listeners() {
  constexpr std::string_view accepts_connections = "00010000";
  std::set<std::string> names;
  std::istringstream lines(TRY(read_file("/proc/net/unix")));
  for (std::string line; std::getline(lines, line);) {
    std::string skipped;
    std::string flags;
    std::string inode;
    std::istringstream(line) >> skipped >> skipped >> skipped >> flags >> skipped >> skipped >> inode;
    if (flags == accepts_connections) names.insert(text("socket:[{}]", inode));
  }
  return names;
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
  std::set<std::string> others = TRY(unix_listeners());
  for (const auto& [name, address] : TRY(runtime::listening_addresses(0))) {
    if (address.port != port) others.insert(name);
  }
  for (const FoundProcess& process : processes) {
    const Path folder = text("/proc/{}/fd", process.pid);
    for (const std::string& descriptor : list_directory(folder).value_or(std::vector<std::string>())) {
      std::error_code closed;
      if (others.contains(std::filesystem::read_symlink(folder / descriptor, closed))) return true;
    }
  }
  return false;
}

}  // namespace rehome::builds
