#include "plugins/routers/edge/port_cover.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "plugins/lib/runtime/listening.h"

namespace rehome::edge {
namespace {

constexpr Duration longest_cover = 30s;

// The kernel demands that all fields which a command does not use are zero.
int call_bpf(bpf_cmd command, const std::function<void(bpf_attr&)>& fill) {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  fill(attributes);
  return static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

// Returns a socket that listens on some loopback port, and drops every packet.
Fd deaf_listener(sa_family_t family) {
  const sockaddr_in v4{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  sock_filter drop{BPF_RET | BPF_K, 0, 0, 0};
  const sock_fprog filter{1, &drop};
  Fd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool listens =
      ::setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0 &&
      (family == AF_INET ? ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&v4), sizeof v4)
                         : ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&v6), sizeof v6)) == 0 &&
      ::listen(socket.get(), 1) == 0;
  return listens ? std::move(socket) : Fd();
}

// A socket lookup program: a connection to `port` goes to the socket that `map` has for its address family.
Fd load_lookup_program(int32_t port, const Fd& map) {
  constexpr uint8_t copy = BPF_ALU64 | BPF_MOV | BPF_X;
  constexpr uint8_t set = BPF_ALU64 | BPF_MOV;
  constexpr uint8_t load_word = BPF_LDX | BPF_MEM;
  constexpr uint8_t call = BPF_JMP | BPF_CALL;
  const std::vector<bpf_insn> steps{
      {copy, BPF_REG_6, BPF_REG_1, 0, 0},
      {load_word, BPF_REG_2, BPF_REG_6, offsetof(bpf_sk_lookup, local_port), 0},
      {BPF_JMP | BPF_JNE, BPF_REG_2, 0, 15, port},  // To the last two steps.
      {load_word, BPF_REG_2, BPF_REG_6, offsetof(bpf_sk_lookup, family), 0},
      {BPF_STX | BPF_MEM, BPF_REG_10, BPF_REG_2, -4, 0},
      {BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map.get()},  // A 64-bit load, which takes two steps.
      {},
      {copy, BPF_REG_2, BPF_REG_10, 0, 0},
      {BPF_ALU64, BPF_REG_2, 0, 0, -4},  // An addition.
      {call, 0, 0, 0, BPF_FUNC_map_lookup_elem},
      {BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 7, 0},  // To the last two steps.
      {copy, BPF_REG_7, BPF_REG_0, 0, 0},
      {copy, BPF_REG_1, BPF_REG_6, 0, 0},
      {copy, BPF_REG_2, BPF_REG_7, 0, 0},
      {set, BPF_REG_3, 0, 0, 0},
      {call, 0, 0, 0, BPF_FUNC_sk_assign},
      {copy, BPF_REG_1, BPF_REG_7, 0, 0},
      {call, 0, 0, 0, BPF_FUNC_sk_release},
      {set, BPF_REG_0, 0, 0, SK_PASS},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}};
  return Fd(call_bpf(BPF_PROG_LOAD, [&](bpf_attr& to) {
    to.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
    to.expected_attach_type = BPF_SK_LOOKUP;
    to.insns = reinterpret_cast<uintptr_t>(steps.data());
    to.insn_cnt = static_cast<uint32_t>(steps.size());
    to.license = reinterpret_cast<uintptr_t>("");
  }));
}

// Returns the descriptors that keep the cover in place. There are none if it cannot be made.
std::vector<Fd> cover_port(int64_t port) {
  const Fd map(call_bpf(BPF_MAP_CREATE, [](bpf_attr& to) {
    to.map_type = BPF_MAP_TYPE_SOCKMAP;
    to.key_size = sizeof(uint32_t);
    to.value_size = sizeof(uint64_t);
    to.max_entries = AF_INET6 + 1;
  }));
  if (!map) return {};
  std::vector<Fd> cover;
  for (const uint32_t family : {AF_INET, AF_INET6}) {
    const auto socket =
        static_cast<uint64_t>(cover.emplace_back(deaf_listener(static_cast<sa_family_t>(family))).get());
    call_bpf(BPF_MAP_UPDATE_ELEM, [&](bpf_attr& to) {
      to.map_fd = static_cast<uint32_t>(map.get());
      to.key = reinterpret_cast<uintptr_t>(&family);
      to.value = reinterpret_cast<uintptr_t>(&socket);
    });
  }
  const Fd program = load_lookup_program(static_cast<int32_t>(port), map);
  const Fd network(::open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
  const Fd& link = cover.emplace_back(call_bpf(BPF_LINK_CREATE, [&](bpf_attr& to) {
    to.link_create.prog_fd = static_cast<uint32_t>(program.get());
    to.link_create.target_fd = static_cast<uint32_t>(network.get());
    to.link_create.attach_type = BPF_SK_LOOKUP;
  }));
  return link ? std::move(cover) : std::vector<Fd>();
}

}  // namespace

Status PortCovers::give_back_under_cover(int64_t port, const std::function<Status()>& give_back) {
  std::vector<Fd> cover = cover_port(port);
  TRY(give_back());
  if (cover.empty()) return {};
  const Lock lock(mutex_);
  watchers_.remove_if([](const Watcher& each) { return each.is_done.load(); });
  Watcher& watcher = watchers_.emplace_back();
  watcher.thread = std::jthread([&watcher, port,
                                 kept = std::move(cover)](const std::stop_token& stop) mutable {
    const auto is_vacant = [&] { return runtime::loopback_listeners(port) == std::set<std::string>(); };
    for (const Deadline deadline(longest_cover); is_vacant() && !deadline.passed() && !stop.stop_requested();)
      std::this_thread::sleep_for(2ms);
    kept.clear();
    watcher.is_done = true;
  });
  return {};
}

}  // namespace rehome::edge
