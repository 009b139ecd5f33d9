#include "plugins/routers/edge/app_sockets.h"

#include <linux/filter.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/listening.h"
#include "sdk/internal/os/process.h"

namespace rehome::edge {
namespace {

// A connection whose last exchange is unclear counts as idle after this long. The kernel's times are too
// coarse to tell a quick answer from a request that follows one at once.
constexpr Duration unclear_silence = 250ms;
// An answer may come in pieces. The silence that counts as its end begins at this, and shrinks while clients
// are held.
constexpr Duration answered_silence = 25ms;

Fd copy_socket(const Process& process, const Descriptor& descriptor) {
  const Fd handle = open_process(static_cast<pid_t>(process.id.pid));
  Fd copy(static_cast<int>(::syscall(SYS_pidfd_getfd, handle.get(), descriptor.number, 0)));
  struct stat status {};
  const bool is_same =
      ::fstat(copy.get(), &status) == 0 && descriptor.target == text("socket:[{}]", status.st_ino);
  return is_same ? std::move(copy) : Fd();
}

bool switch_on(const Fd& socket, int level, int option, int value = 1) {
  return ::setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

tcp_info info_of(const Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

bool is_idle(const Fd& connection, Duration waited) {
  constexpr uint8_t closed_state = 7;
  int unread = 0;
  ::ioctl(connection.get(), FIONREAD, &unread);
  const tcp_info info = info_of(connection);
  if (info.tcpi_state == closed_state) return true;
  if (unread > 0 || info.tcpi_notsent_bytes > 0) return false;
  const Duration since_sent(info.tcpi_last_data_sent);
  const Duration since_received(info.tcpi_last_data_recv);
  const bool awaits_answer =
      info.tcpi_data_segs_out == 0 ? info.tcpi_data_segs_in > 0 : since_received < since_sent;
  if (awaits_answer) return false;
  const bool is_answered =
      info.tcpi_data_segs_out > 0 && (since_sent < since_received || info.tcpi_data_segs_in == 1);
  return since_sent >= (is_answered ? answered_silence - waited / 2 : unclear_silence);
}

}  // namespace

Result<std::map<std::string, Fd>> copy_sockets(std::set<std::string> names) {
  std::map<std::string, Fd> copies;
  if (names.empty()) return copies;
  for (const Process& process : TRY(list_processes())) {
    if (names.empty()) break;
    for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
      Fd copy = names.contains(each.target) ? copy_socket(process, each) : Fd();
      if (!copy) continue;
      names.erase(each.target);
      copies.emplace(each.target, std::move(copy));
    }
  }
  return copies;
}

// Sockets of one owner can share an address with SO_REUSEPORT, even if the first got that option later. A
// filter then picks the one for each connection by its place in the group.
Fd divert_connections(const std::vector<const Fd*>& listeners) {
  const Fd& first = *listeners.front();
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  struct stat owner {};
  if (::getsockname(first.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0 ||
      ::fstat(first.get(), &owner) != 0)
    return {};
  Fd own(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  int only_v6 = 0;
  socklen_t option_size = sizeof only_v6;
  if (::getsockopt(first.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, &option_size) == 0)
    switch_on(own, IPPROTO_IPV6, IPV6_V6ONLY, only_v6);
  sock_filter choice{BPF_RET | BPF_K, 0, 0, static_cast<uint32_t>(listeners.size())};
  const sock_fprog filter{1, &choice};
  const bool is_diverted =
      switch_on(first, SOL_SOCKET, SO_REUSEPORT) && switch_on(own, SOL_SOCKET, SO_REUSEPORT) &&
      switch_on(own, SOL_SOCKET, SO_REUSEADDR) &&
      ::fchown(own.get(), owner.st_uid, static_cast<gid_t>(-1)) == 0 &&
      ::bind(own.get(), reinterpret_cast<sockaddr*>(&address), size) == 0 &&
      ::listen(own.get(), UINT16_MAX) == 0 &&
      ::setsockopt(own.get(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &filter, sizeof filter) == 0;
  return is_diverted ? std::move(own) : Fd();
}

Result<size_t> drain_connections(const Context& context, int64_t port,
                                 const std::map<std::string, Fd>& listeners, const Deadline& deadline) {
  // For a listening socket, this field is the number of connections that wait to be accepted.
  const auto has_queue = [](const auto& entry) { return info_of(entry.second).tcpi_unacked > 0; };
  while (std::ranges::any_of(listeners, has_queue) && !deadline.passed()) {
    TRY(context.check_not_cancelled());
    std::this_thread::sleep_for(1ms);
  }
  std::map<std::string, Fd> open = TRY(copy_sockets(TRY(runtime::connections_to(port))));
  for (const Stopwatch clock;;
       std::this_thread::sleep_for(std::clamp<Duration>(clock.elapsed() / 100, 1ms, 10ms))) {
    std::erase_if(open, [&](const auto& entry) {
      const bool is_done = is_idle(entry.second, clock.elapsed());
      if (is_done) ::shutdown(entry.second.get(), SHUT_RDWR);
      return is_done;
    });
    if (open.empty() || deadline.passed()) return open.size();
    TRY(context.check_not_cancelled());
  }
}

}  // namespace rehome::edge
