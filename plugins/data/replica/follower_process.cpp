#include "plugins/data/replica/follower_process.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>

#include "plugins/lib/process/helper_program.h"
#include "plugins/lib/process/processes.h"

namespace rehome::replica {
namespace {

constexpr Duration answer_timeout = 10s;

}  // namespace

Path follower_program() { return helper_program("wal-follower"); }

Result<std::unique_ptr<FollowerProcess>> FollowerProcess::start(const Path& program, const Path& dir) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return os_error(errno, "cannot make", "a socket");
  }
  auto process = std::make_unique<FollowerProcess>();
  process->socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  const File nowhere = TRY(File::open("/dev/null", O_WRONLY));
  const Command command{.arguments = {program, dir, channel_version}, .environment = Variables()};
  process->child_.emplace(TRY(process->spawn_for_good(command, {theirs.get(), nowhere.fd(), nowhere.fd()})));
  const std::optional<Process> found = TRY(find_process(process->child_->pid()));
  if (!found) return waiting(Code::unavailable, "the WAL follower has gone");
  process->id_ = found->id;
  return process;
}

// The kernel kills a child when the thread that made it ends, and a call's thread may be short-lived.
Result<Child> FollowerProcess::spawn_for_good(const Command& command, const StandardStreams& streams) {
  std::packaged_task<Result<Child>()> task([&] { return spawn(command, streams); });
  std::future<Result<Child>> child = task.get_future();
  parent_ = std::jthread([task = std::move(task), ended = ended_.get_future()]() mutable {
    task();
    ended.wait();
  });
  return child.get();
}

FollowerProcess::~FollowerProcess() {
  end();
  ended_.set_value();
}

Result<Changes> FollowerProcess::ask(const Order& order) {
  const Deadline deadline(answer_timeout);
  Result<Changes> changes = send_message(socket_.get(), encode(order), deadline)
                                .and_then([&] { return receive_message(socket_.get(), deadline); })
                                .and_then(decode<Changes>);
  if (!changes) end();
  return changes;
}

std::optional<ProcessId> FollowerProcess::id() const {
  const std::lock_guard lock(mutex_);
  if (!child_ || !is_alive(id_).value_or(true)) return std::nullopt;
  return id_;
}

void FollowerProcess::end() {
  const std::lock_guard lock(mutex_);
  child_.reset();
}

}  // namespace rehome::replica
