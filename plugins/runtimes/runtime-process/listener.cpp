#include "plugins/runtimes/runtime-process/listener.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "plugins/lib/process/open_files.h"

namespace rehome::runtime {
namespace {

// As /proc names them.
using Sockets = std::set<std::string>;

template <class T>
T read_as(std::string_view bytes) {
  T object{};
  std::memcpy(&object, bytes.data(), std::min(bytes.size(), sizeof object));
  return object;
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

// /proc/net/tcp has the same, but reading it walks the kernel's whole table of connections.
bool add_listening_sockets(uint8_t family, uint16_t port, Sockets& sockets) {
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

Result<Listener> listener_on(int64_t port, const Tree& tree) {
  Sockets sockets;
  // An IPv4 socket wins over one for both families.
  if (!add_listening_sockets(AF_INET, static_cast<uint16_t>(port), sockets)) return Listener::unknown;
  if (sockets.empty() && !add_listening_sockets(AF_INET6, static_cast<uint16_t>(port), sockets)) {
    return Listener::unknown;
  }
  if (sockets.empty()) return Listener::nobody;
  Listener verdict = Listener::stranger;
  for (const Process& member : TRY(members_of(tree))) {
    const auto descriptors = TRY(descriptors_of(member));
    if (!descriptors) {
      if (TRY(is_alive(member.id))) verdict = Listener::unknown;
      continue;
    }
    for (const Descriptor& descriptor : *descriptors) {
      if (sockets.contains(descriptor.target)) return Listener::app;
    }
  }
  return verdict;
}

}  // namespace rehome::runtime
