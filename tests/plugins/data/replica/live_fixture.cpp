#include "tests/plugins/data/replica/live_fixture.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "plugins/data/replica/handlers.h"
#include "sdk/cpp/hooks/seams.h"
#include "tests/kit/watched_context.h"

namespace rehome::testing {
namespace {

constexpr size_t longest_message = 65536;

std::string receive(int socket) {
  std::string message(longest_message, '\0');
  message.resize(
      static_cast<size_t>(std::max<ssize_t>(0, ::recv(socket, message.data(), message.size(), 0))));
  return message;
}

void say(int socket, const std::string& message) {
  ::send(socket, message.data(), message.size(), MSG_NOSIGNAL);
}

void keep_log_of(sqlite3* handle) {
  int yes = 1;
  sqlite3_file_control(handle, "main", SQLITE_FCNTL_PERSIST_WAL, &yes);
}

void serve(const Path& file) {
  std::optional<Sql> sql;
  for (std::string order = receive(0); !order.empty(); order = receive(0)) {
    if (order == "c") {
      sql.reset();
    } else if (!sql) {
      sql.emplace(file, "PRAGMA busy_timeout = 30000; PRAGMA wal_autocheckpoint = 1000");
    }
    if (order == "k") keep_log_of(sql->handle());
    try {
      say(0, "+" + (order[0] == 'r' ? sql->run(order.substr(1)) : ""));
      for (pollfd next{0, POLLIN}; order[0] == 'l' && ::poll(&next, 1, 0) == 0;) sql->run(order.substr(1));
    } catch (const std::exception& error) {
      say(0, text("-{}", error.what()));
    }
  }
}

}  // namespace

App::App(const Path& file) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("cannot make a socket");
  }
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("cannot start an app");
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(ends[1], 0);
    ::close_range(3, ~0U, 0);
    try {
      serve(file);
    } catch (const std::exception& error) {
      say(0, text("-{}", error.what()));
    }
    ::_exit(0);
  }
  socket_ = Fd(ends[0]);
  ::close(ends[1]);
}

void App::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(std::exchange(pid_, 0), nullptr, 0);
}

std::string App::order(const std::string& message) const {
  say(socket_.get(), message);
  const std::string answer = receive(socket_.get());
  if (!answer.starts_with('+')) throw std::runtime_error("the app failed: " + answer);
  return answer.substr(1);
}

void run_alone(const Path& file, const std::string& sql, bool keeps_log) {
  sqlite3* handle = nullptr;
  sqlite3_open(file.c_str(), &handle);
  if (keeps_log) keep_log_of(handle);
  const std::string all = "PRAGMA locking_mode = exclusive; PRAGMA synchronous = OFF;" + sql;
  EXPECT_EQ(sqlite3_exec(handle, all.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
      << sqlite3_errmsg(handle);
  sqlite3_close(handle);
}

SendRequest LiveTest::live_request(bool stopped) const {
  SendRequest asked = request(stopped);
  asked.live = true;
  return asked;
}

Round LiveTest::live_round(bool stopped, const std::function<void()>& meanwhile) {
  bytes_read = 0;
  WatchedContext context(box.context(), [&](std::string_view hook, const Value& args) {
    if (hook != hooks::progress.name) return Status();
    bytes_read += must(decode<ProgressStep>(args)).advanced;
    if (meanwhile) meanwhile();
    return Status();
  });
  const SendRequest asked = live_request(stopped);
  Round round = remember(asked, must(replica::send_round(context, box.key(), asked, followers)));
  land(round);
  return round;
}

Round LiveTest::cut() {
  DatabaseFiles files;
  for (const Path& path : databases) files.databases.push_back({path, dir / path});
  must(box.context().call(hooks::replica_checkpoint, files));
  Round round = live_round(true);
  for (const Database& database : round.databases) {
    EXPECT_EQ(database.digest.str(), digest_of(dir / database.path).str());
    EXPECT_TRUE(database.whole);
  }
  EXPECT_TRUE(followers.readers(host).empty());
  return round;
}

void LiveTest::kill_follower() {
  for (const ProcessId reader : followers.readers(host)) ::kill(static_cast<pid_t>(reader.pid), SIGKILL);
}

void LiveTest::with_follower_paused(const std::function<void()>& work) {
  const auto pid = static_cast<pid_t>(followers.readers(host).at(0).pid);
  ::kill(pid, SIGSTOP);
  ::waitpid(pid, nullptr, WUNTRACED);
  work();
  ::kill(pid, SIGCONT);
}

}  // namespace rehome::testing
