#include "plugins/lib/runtime/listening.h"

#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>

#include "plugins/lib/files/bytes.h"
#include "plugins/lib/process/open_files.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::runtime {
namespace {

bool is_listening(std::string_view state) { return state == "0A"; }
bool is_not_time_wait(std::string_view state) { return state != "06"; }

constexpr size_t local_column = 1;
constexpr size_t remote_column = 2;

// The address of each socket as the kernel's table shows it, by the socket's name in /proc/PID/fd.
using Sockets = std::map<std::string, std::string>;

// Returns the matching sockets. Port 0 matches any port. A line of the table is
// "SLOT ADDRESS:PORT REMOTE STATE QUEUES TIMER RETRIES UID TIMEOUT INODE ...".
Result<Sockets> tcp_sockets(const Path& proc, int64_t port, bool (*wants_state)(std::string_view),
                            size_t column = local_column) {
  Sockets sockets;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::istringstream lines(TRY(read_proc_file(proc / table)).value_or(""));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream stream(line);
      const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
      if (words.size() > 9 && wants_state(words[3]) &&
          (port == 0 || words[column].ends_with(text(":{:04X}", port))))
        sockets[text("socket:[{}]", words[9])] = words[column];
    }
  }
  return sockets;
}

Result<std::optional<int64_t>> lowest_descriptor(const Process& process, const Sockets& sockets) {
  std::optional<int64_t> lowest;
  for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
    if (sockets.contains(each.target)) lowest = std::min(lowest.value_or(each.number), each.number);
  }
  return lowest;
}

constexpr uint32_t local_port_offset = sizeof(nlmsghdr) + offsetof(inet_diag_msg, id.idiag_sport);
constexpr int marker_patience_ms = 1000;
// The kernel delivers reports in parallel, so an earlier one may arrive just after the marker's.
constexpr int straggler_patience_ms = 20;

// Keeps the reports of two local ports, so that a busy box cannot overflow the socket.
bool keep_only(const Fd& reports, uint32_t one, uint32_t other) {
  std::array<sock_filter, 5> steps{{{BPF_LD | BPF_H | BPF_ABS, 0, 0, local_port_offset},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, one},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, other},
                                    {BPF_RET | BPF_K, 0, 0, 0},
                                    {BPF_RET | BPF_K, 0, 0, UINT32_MAX}}};
  const sock_fprog program{steps.size(), steps.data()};
  return ::setsockopt(reports.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

// Returns the port of the next closed socket: nothing if no report comes in time, and 0 if reports were lost.
std::optional<uint64_t> next_closed_port(const Fd& reports, int patience_ms) {
  pollfd watched{reports.get(), POLLIN};
  const int ready = ::poll(&watched, 1, patience_ms);
  if (ready == 0) return std::nullopt;
  std::array<char, local_port_offset + 2> report{};
  if (ready < 0 || ::recv(reports.get(), report.data(), report.size(), MSG_DONTWAIT) != std::ssize(report))
    return 0;
  return big_endian({&report[local_port_offset], 2});
}

// An IPv4 address is the first word of the four, or the last of an IPv6 socket's.
bool takes_loopback(const inet_diag_msg& socket) {
  const auto& words = socket.id.idiag_src;
  const bool is_v4 = socket.idiag_family == AF_INET;
  const uint32_t address = ntohl(is_v4 ? words[0] : words[3]);
  if (is_v4 || (words[0] == 0 && words[1] == 0 && ntohl(words[2]) == 0xFFFF)) {
    return address == INADDR_ANY || address == INADDR_LOOPBACK;
  }
  return (words[0] | words[1] | words[2] | words[3]) == 0;
}

// Uses netlink, because reading /proc/net/tcp walks the kernel's whole table of connections. Returns false on
// failure.
bool add_listening_sockets(uint8_t family, uint16_t port, std::set<std::string>& sockets) {
  struct Query {
    nlmsghdr header;
    inet_diag_req_v2 filter;
  };
  const Query query{{sizeof(Query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
                    {.sdiag_family = family,
                     .sdiag_protocol = IPPROTO_TCP,
                     .idiag_states = 1U << TCP_LISTEN,
                     .id = {.idiag_sport = htons(port)}}};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || ::send(kernel.get(), &query, sizeof query, 0) < 0) return false;
  std::array<char, 8192> buffer{};
  while (true) {
    const ssize_t got = TEMP_FAILURE_RETRY(::recv(kernel.get(), buffer.data(), buffer.size(), 0));
    if (got <= 0) return false;
    for (std::string_view rest(buffer.data(), static_cast<size_t>(got)); !rest.empty();) {
      const auto header = read_as<nlmsghdr>(rest);
      if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) return false;
      const std::string_view payload = rest.substr(sizeof header);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return header.nlmsg_type == NLMSG_DONE && read_as<int>(payload) == 0;
      const auto socket = read_as<inet_diag_msg>(payload);
      if (socket.id.idiag_sport == htons(port) && takes_loopback(socket)) {
        sockets.insert(text("socket:[{}]", socket.idiag_inode));
      }
      rest.remove_prefix(std::min<size_t>(NLMSG_ALIGN(header.nlmsg_len), rest.size()));
    }
  }
}

}  // namespace

Result<std::optional<int64_t>> first_listener(const Process& process) {
  const Sockets sockets = TRY(tcp_sockets(process.proc, 0, is_listening));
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
  const Sockets sockets = TRY(tcp_sockets("/proc/self", port, is_listening));
  std::vector<Process> listeners;
  for (const Process& process : processes) {
    if (!sockets.empty() && TRY(lowest_descriptor(process, sockets))) listeners.push_back(process);
  }
  return listeners;
}

// The table shows an address as 32-bit words in this machine's byte order.
Result<std::map<std::string, LocalAddress>> listening_addresses(int64_t port) {
  std::map<std::string, LocalAddress> found;
  for (const auto& [name, shown] : TRY(tcp_sockets("/proc/self", port, is_listening))) {
    const auto [ip, digits] = split_once(shown, ":");
    LocalAddress& address = found[name] = {"", parse_digits(digits, 16).value_or(0)};
    for (size_t at = 0; at < ip.size(); at += 8) {
      const auto word = static_cast<uint32_t>(parse_digits(ip.substr(at, 8), 16).value_or(0));
      address.ip.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
  }
  return found;
}

Result<std::set<std::string>> connections_to(int64_t port) {
  const auto is_open = [](std::string_view state) { return state == "01" || state == "08"; };
  std::set<std::string> names;
  for (const auto& [name, address] : TRY(tcp_sockets("/proc/self", port, is_open))) names.insert(name);
  names.erase("socket:[0]");
  return names;
}

std::optional<std::set<std::string>> loopback_listeners(int64_t port) {
  std::set<std::string> sockets;
  // The kernel prefers an IPv4 socket to one that takes both families.
  if (!add_listening_sockets(AF_INET, static_cast<uint16_t>(port), sockets)) return std::nullopt;
  if (sockets.empty() && !add_listening_sockets(AF_INET6, static_cast<uint16_t>(port), sockets))
    return std::nullopt;
  return sockets;
}

std::optional<PortWatches::Watch> PortWatches::begin(int64_t port) {
  Watch watch{port, Fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)),
              Fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
  const sockaddr_in any_port{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const sockaddr_nl closings{
      .nl_family = AF_NETLINK,
      .nl_groups = 1U << (SKNLGRP_INET_TCP_DESTROY - 1U) | 1U << (SKNLGRP_INET6_TCP_DESTROY - 1U)};
  const bool is_watching =
      ::bind(watch.marker.get(), reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port) == 0 &&
      local_port_of(watch.marker.get()) != port &&
      keep_only(watch.reports, static_cast<uint32_t>(port), local_port_of(watch.marker.get())) &&
      ::bind(watch.reports.get(), reinterpret_cast<const sockaddr*>(&closings), sizeof closings) == 0;
  return is_watching ? std::optional(std::move(watch)) : std::nullopt;
}

// The order of the checks ensures that a listener which closes meanwhile is seen either as open or by its
// report.
bool PortWatches::has_stayed_unused(Watch watch) {
  if (next_closed_port(watch.reports, 0) || has_socket_on(watch.port).value_or(true)) return false;
  const uint16_t marker_port = local_port_of(watch.marker.get());
  watch.marker = Fd();
  return marker_port != 0 && next_closed_port(watch.reports, marker_patience_ms) == marker_port &&
         !next_closed_port(watch.reports, straggler_patience_ms);
}

PortUse PortWatches::begin_or_end(const PortWatchRequest& request) {
  const Instance& instance = request.instance;
  Lock lock(mutex_);
  auto earlier = watches_.extract(instance.host);
  if (request.begin) {
    // With a health command, nothing has shown that clients come to the port and not, say, to a Unix socket.
    const bool is_reached_by_port = instance.port != 0 && instance.app.health.command.empty();
    if (std::optional<Watch> watch = is_reached_by_port ? begin(instance.port) : std::nullopt)
      watches_.emplace(instance.host, std::move(*watch));
    return {};
  }
  lock.unlock();
  return {earlier && earlier.mapped().port == instance.port &&
          has_stayed_unused(std::move(earlier.mapped()))};
}

}  // namespace rehome::runtime
