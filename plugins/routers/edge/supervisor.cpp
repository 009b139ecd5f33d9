#include "plugins/routers/edge/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <future>
#include <set>

#include "plugins/lib/process/helper_program.h"
#include "plugins/routers/edge/address.h"
#include "plugins/routers/edge/awake_url.h"
#include "plugins/routers/edge/identity.h"
#include "plugins/routers/edge/peers.h"
#include "plugins/routers/edge/stand_in.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/document.h"

namespace rehome::edge {
namespace {

constexpr Duration look_interval = 200ms;
// The times of forwarded requests change constantly, so they are saved no more often than this.
constexpr Duration save_interval = 10s;
constexpr Duration lookup_interval = 1s;

class Supervisor {
 public:
  explicit Supervisor(Call& call) : call_(call), edge_(call.state<Edge>()) {}

  void run() {
    while (call_.time_left() > 0ms) {
      const Status looked = look();
      if (edge_.set_problem(looked ? "" : looked.error().reason) && !looked)
        call_.log(Level::error, looked.error().str());
      look_up_wanted_peers();
      for (const Deadline next(look_interval); !next.passed() && call_.time_left() > 0ms;)
        answer_doorbell(next.left());
    }
  }

 private:
  using Current = EdgeProcesses::Current;

  Result<Settings> wanted_settings() const {
    const Config& config = edge_.config;
    const struct stat file = TRY(TRY(File::open(program_, O_PATH)).status());
    const Key key = TRY(load_box_key(call_.box()));
    return Settings{call_.box().name,
                    config.listen,
                    config.peer_listen,
                    config.trusted_proxies,
                    config.stand_in,
                    config.hold,
                    config.client_timeout,
                    config.max_held,
                    derive_identity(key, call_.box().name),
                    text("{} {} {} {}", file.st_ino, file.st_size, Time::of(file.st_mtim), config.user),
                    derive_lease_secret(key, call_.box().name)};
  }

  Status look() {
    if (!settings_) settings_ = TRY(wanted_settings());
    if (!TRY(is_present(edge_.folder))) TRY(make_directories(edge_.folder));
    EdgeProcesses processes = TRY(EdgeProcesses::open(edge_.folder));
    std::optional<Current> current = TRY(processes.current());
    Status replaced;
    if (!current || current->status.settings != digest_of(*settings_) || !has_listeners_) {
      // A process that cannot be replaced goes on serving, and is still looked after.
      replaced = take_over(processes, *settings_, current);
      current = TRY(processes.current());
    }
    if (!current) return replaced;
    for (const Path& socket : processes.sockets()) {
      if (socket != current->socket) TRY(processes.ask(socket, verbs::retire, {}));
    }
    hand_out_doorbell(processes);
    TRY(take_news(processes));
    const Status bound = bind_stand_ins(processes, *current);
    save_state(processes, *current);
    return replaced ? bound : replaced;
  }

  // A process of an older release refuses it, and has no sleeping hosts.
  void hand_out_doorbell(const EdgeProcesses& processes) {
    if (have_doorbell_ == processes.sockets()) return;
    have_doorbell_ = processes.sockets();
    for (const Path& socket : have_doorbell_) {
      std::vector<Fd> copy;
      copy.emplace_back(::fcntl(doorbell_.get(), F_DUPFD_CLOEXEC, 0));
      static_cast<void>(processes.ask(socket, verbs::doorbell, {}, &copy));
    }
  }

  // After an error, the next look finds the same requests waiting.
  void answer_doorbell(Duration patience) {
    pollfd rung{doorbell_.get(), POLLIN};
    eventfd_t count = 0;
    if (::poll(&rung, 1, static_cast<int>(patience.count())) <= 0 ||
        ::eventfd_read(doorbell_.get(), &count) != 0)
      return;
    if (const Result<EdgeProcesses> processes = EdgeProcesses::open(edge_.folder))
      static_cast<void>(take_news(*processes));
  }

  Status take_news(const EdgeProcesses& processes) {
    for (const News& news : TRY(processes.ask_all(verbs::news, {}))) {
      if (!news.wanted_wakes.empty()) TRY(call_.call_if_wired(hooks::wake, {news.wanted_wakes}));
      wanted_peers_.insert(news.wanted_peers.begin(), news.wanted_peers.end());
      for (const std::string& warning : news.warnings) call_.log(Level::warning, "the edge: " + warning);
    }
    return {};
  }

  // Reads the state of the process that runs, or else what was saved, and starts another process with it
  // unless the settings are the same.
  Status take_over(EdgeProcesses& processes, const Settings& settings,
                   const std::optional<Current>& current) {
    std::vector<Fd> inherited;
    const bool is_kept = current && current->status.settings == digest_of(settings);
    const std::optional<Snapshot> taken =
        current ? TRY(processes.ask(current->socket, verbs::snapshot, {is_kept}, &inherited)) : std::nullopt;
    Snapshot snapshot = taken ? *taken : Snapshot{load_state()};
    if (!taken && has_listeners_) snapshot.lost_use_at = monotonic_now();
    std::map<std::string, Fd> sockets;
    for (size_t i = 0; i < snapshot.listeners.size(); ++i)
      sockets[snapshot.listeners[i]] = std::move(inherited.at(i));
    TRY(keep_listeners(processes, sockets));
    if (taken && is_kept) return {};

    snapshot.listeners.clear();
    std::vector<Fd> passed;
    for (auto& [address, socket] : sockets) {
      snapshot.listeners.push_back(address);
      passed.push_back(std::move(socket));
    }
    const Path socket = TRY(processes.spawn(program_, TRY(user_to_become())));
    if (!TRY(processes.ask(socket, verbs::start, {settings, snapshot}, &passed)))
      return waiting(Code::unavailable, "the edge has ended as it started");
    have_doorbell_.clear();
    call_.log(Level::info, taken ? "a new edge has taken over" : "the edge has started");
    return call_.call_if_wired(hooks::resend_routes, {});
  }

  // Makes `sockets` and `listeners_` both have the configured addresses. With the copies that are kept here,
  // connections wait in the kernel while a process that has died is restarted.
  Status keep_listeners(const EdgeProcesses& processes, std::map<std::string, Fd>& sockets) {
    for (const std::string& address : {edge_.config.listen, edge_.config.peer_listen}) {
      if (address.empty()) continue;
      Fd& kept = listeners_[address];
      if (!kept)
        kept =
            sockets.contains(address) ? std::move(sockets[address]) : TRY(bind(processes, address, sockets));
      sockets[address] = Fd(::fcntl(kept.get(), F_DUPFD_CLOEXEC, 0));
    }
    has_listeners_ = true;
    return {};
  }

  // An address such as 0.0.0.0:80 cannot be bound beside 127.0.0.1:80, so the old one is then closed first.
  Result<Fd> bind(const EdgeProcesses& processes, const std::string& address,
                  std::map<std::string, Fd>& old) const {
    Result<Fd> bound = listen_on(address);
    const auto is_in_the_way = [&](const auto& entry) {
      return entry.first.ends_with(address.substr(address.rfind(':'))) &&
             entry.first != edge_.config.listen && entry.first != edge_.config.peer_listen;
    };
    if (!failed_with(bound, Code::conflict) || std::erase_if(old, is_in_the_way) == 0) return bound;
    TRY(processes.ask_all(verbs::retire, {}));
    return listen_on(address);
  }

  // Returns UID:GID, or an empty string if this process is not root.
  Result<std::string> user_to_become() const {
    if (::geteuid() != 0) return "";
    const User user = TRY(find_user(edge_.config.user));
    return text("{}:{}", user.uid, user.gid);
  }

  // A damaged file must not keep the edge from starting.
  SavedState load_state() const {
    const Result<std::optional<SavedState>> saved = load_document<SavedState>(edge_.state_file);
    if (!saved) call_.log(Level::warning, saved.error().str());
    return saved.value_or(std::nullopt).value_or(SavedState());
  }

  // A change of the stand-ins, the peers or the leases is saved at once.
  void save_state(const EdgeProcesses& processes, const Current& current) {
    const Value urgent =
        encode(SavedState{current.status.stand_ins, {}, current.status.peers, current.status.leases});
    if (std::exchange(last_urgent_state_, urgent) == urgent && !next_save_.passed()) return;
    next_save_ = Deadline(save_interval);
    const std::optional<SavedState> state =
        processes.ask(current.socket, verbs::saved_state, {}).value_or(std::nullopt);
    if (!state || encode(*state) == encode(load_state())) return;
    if (const Status saved = save_document(edge_.state_file, *state); !saved)
      call_.log(Level::warning, text("the edge's state cannot be saved: {}", saved.error()));
  }

  // The store or DNS may hang, so this has a thread of its own. The edge asks again after a failure.
  void look_up_wanted_peers() {
    const bool is_busy = lookup_.valid() && lookup_.wait_for(0s) != std::future_status::ready;
    if (is_busy || wanted_peers_.empty() || !next_lookup_.passed()) return;
    next_lookup_ = Deadline(lookup_interval);
    lookup_ = std::async(std::launch::async, [this, boxes = std::exchange(wanted_peers_, {})] {
      for (const BoxName& box : boxes) {
        if (const Status found = look_up_peer(call_, edge_.folder, box); !found)
          call_.log(Level::debug, text("the edge of box {} cannot be looked up: {}", box, found.error()));
      }
    });
  }

  Call& call_;
  Edge& edge_;
  const Path program_ = helper_program("rehome-edge");
  std::optional<Settings> settings_;
  std::map<std::string, Fd> listeners_;  // By address.
  bool has_listeners_ = false;
  const Fd doorbell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::vector<Path> have_doorbell_;  // The sockets of the processes that were given it.
  Value last_urgent_state_;
  Deadline next_save_;
  std::set<BoxName> wanted_peers_;
  Deadline next_lookup_;
  std::future<void> lookup_;
};

}  // namespace

std::string Edge::problem() const {
  const Lock lock(mutex_);
  return problem_;
}

bool Edge::set_problem(const std::string& problem) {
  const Lock lock(mutex_);
  return std::exchange(problem_, problem) != problem;
}

Status supervise(Call& call) {
  Supervisor(call).run();
  return {};
}

}  // namespace rehome::edge
