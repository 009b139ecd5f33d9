#include "plugins/lib/runtime/listening.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "plugins/lib/process/open_files.h"

namespace rehome::runtime {
namespace {

bool is_listening(std::string_view state) { return state == "0A"; }
bool is_not_time_wait(std::string_view state) { return state != "06"; }

constexpr size_t local_column = 1;
constexpr size_t remote_column = 2;

// As descriptors name them. With port 0, those on any port. A line of the table is
// "SLOT ADDRESS:PORT REMOTE STATE QUEUES TIMER RETRIES UID TIMEOUT INODE ...".
Result<std::set<std::string>> tcp_sockets(const Path& proc, int64_t port, bool (*counts)(std::string_view),
                                          size_t column = local_column) {
  std::set<std::string> sockets;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::istringstream lines(TRY(read_proc_file(proc / table)).value_or(""));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream stream(line);
      const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
      if (words.size() > 9 && counts(words[3]) &&
          (port == 0 || words[column].ends_with(text(":{:04X}", port))))
        sockets.insert(text("socket:[{}]", words[9]));
    }
  }
  return sockets;
}

Result<std::optional<int64_t>> lowest_descriptor(const Process& process,
                                                 const std::set<std::string>& sockets) {
  std::optional<int64_t> lowest;
  for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
    if (sockets.contains(each.target)) lowest = std::min(lowest.value_or(each.number), each.number);
  }
  return lowest;
}

}  // namespace

Result<std::optional<int64_t>> first_listener(const Process& process) {
  const std::set<std::string> sockets = TRY(tcp_sockets(process.proc, 0, is_listening));
  return lowest_descriptor(process, sockets);
}

Result<bool> has_listener(const std::vector<Process>& processes) {
  for (const Process& process : processes) {
    if (TRY(first_listener(process))) return true;
  }
  return false;
}

Result<bool> has_socket_on(int64_t port) {
  return !TRY(tcp_sockets("/proc/self", port, is_not_time_wait)).empty();
}

// A socket gets its inode when it is accepted. The client has sent its FIN, so the state is CLOSE_WAIT.
Result<bool> awaits_accept(int64_t client_port) {
  const auto is_close_wait = [](std::string_view state) { return state == "08"; };
  return TRY(tcp_sockets("/proc/self", client_port, is_close_wait, remote_column)).contains("socket:[0]");
}

uint16_t local_port_of(int socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  return ::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0 ? ntohs(address.sin_port)
                                                                                  : 0;
}

Result<std::vector<Process>> listeners_on(int64_t port, const std::vector<Process>& processes) {
  const std::set<std::string> sockets = TRY(tcp_sockets("/proc/self", port, is_listening));
  std::vector<Process> listeners;
  for (const Process& process : processes) {
    if (!sockets.empty() && TRY(lowest_descriptor(process, sockets))) listeners.push_back(process);
  }
  return listeners;
}

}  // namespace rehome::runtime
