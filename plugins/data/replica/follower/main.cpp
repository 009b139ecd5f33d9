// wal-follower records which blocks of an instance's WAL databases change, and tells the agent when asked.
// Its arguments are the instance's directory and the protocol version, and its standard input is a socket to
// the agent. It has one thread. docs/formats-data.md explains why it misses no change.
//
//   database_watcher.h  Follows one database, as its WAL is created and deleted.
//   attached_wal.h      Holds one WAL open, locks it, and checks that nothing bypasses it.
//   wal_tail.h          Reads the new frames of that WAL.
//   file_events.h       Reports what inotify sees of the database's files.
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "plugins/data/replica/follower/database_watcher.h"

namespace rehome::replica {
namespace {

// A checkpoint that restarts the WAL waits until the pin moves, so the app's shutdown can be delayed by this
// much.
constexpr Duration busy_interval = 1ms;
constexpr Duration idle_interval = 10ms;
constexpr Duration until_idle = 5s;
constexpr int64_t databases_per_interval = 16;
constexpr Duration message_timeout = 10s;

class Follower {
 public:
  explicit Follower(Path root) : root_(std::move(root)) {}

  // Runs until the agent closes the socket.
  Status run() {
    while (true) {
      const Duration interval = (busy_.passed() ? idle_interval : busy_interval) *
                                (1 + std::ssize(watchers_) / databases_per_interval);
      pollfd agent{STDIN_FILENO, POLLIN};
      if (::poll(&agent, 1, static_cast<int>(interval.count())) > 0) TRY(answer());
      if (next_poll_.passed()) poll_all(interval);
    }
  }

 private:
  void poll_all(Duration interval) {
    for (auto& [path, watcher] : watchers_) {
      if (watcher.poll()) busy_ = Deadline(until_idle);
    }
    // A round asks about each database in turn. Polling all of them after every answer would take quadratic
    // time.
    next_poll_ =
        Deadline(std::min(interval, busy_interval * (std::ssize(watchers_) / databases_per_interval)));
  }

  Status answer() {
    const FollowerRequest request =
        TRY(receive_message(STDIN_FILENO, Deadline(message_timeout)).and_then(decode<FollowerRequest>));
    // Poll fast from now on, because the app is stopped right after a round.
    busy_ = Deadline(until_idle);
    if (request.follow) follow(*request.follow);
    const auto watcher = watchers_.find(request.database);
    const FollowerReport changes =
        watcher == watchers_.end() ? FollowerReport() : watcher->second.report(request.reading);
    return send_message(STDIN_FILENO, encode(changes), Deadline(message_timeout));
  }

  void follow(const std::vector<Path>& databases) {
    std::map<Path, DatabaseWatcher> kept;
    for (const Path& path : databases) {
      kept.insert(watchers_.extract(path));
      kept.try_emplace(path, events_, root_, path);
    }
    watchers_ = std::move(kept);
  }

  Path root_;
  InotifyQueue events_;
  std::map<Path, DatabaseWatcher> watchers_;
  Deadline busy_;
  Deadline next_poll_;
};

// Each database takes three descriptors.
void allow_all_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace
}  // namespace rehome::replica

int main(int count, char** arguments) {
  using namespace rehome::replica;
  if (count != 3 || std::string_view(arguments[2]) != follower_protocol_version) {
    std::fputs("wal-follower is run by the rehome agent of its own release\n", stderr);
    return 2;
  }
  allow_all_descriptors();
  return Follower(arguments[1]).run() ? 0 : 1;
}
