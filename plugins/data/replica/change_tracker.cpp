#include "plugins/data/replica/change_tracker.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>
#include <set>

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

Changes Following::ask(const Context& context, const Order& order) {
  if (lost_) return {};
  Result<Changes> changes = process_->ask(order);
  if (changes) return std::move(*changes);
  context.log(Level::warning,
              text("the databases in {} are compared in full: {}", dir_, changes.error().str()));
  lost_ = true;
  drifts_.clear();
  return {};
}

void Following::follow(const Context& context, const std::vector<Path>& databases) {
  const std::set<Path> kept(databases.begin(), databases.end());
  std::erase_if(drifts_, [&](const auto& entry) { return !kept.contains(entry.first); });
  ask(context, {.follow = databases});
}

Changes Following::catch_up(const Context& context, const Path& path, bool reading) {
  Changes changes = ask(context, {.database = path, .reading = reading});
  if (changes.blocks) {
    const BlockSet blocks = BlockSet::unpack(*changes.blocks);
    for (Drift& drift : drifts_[path]) drift.blocks.add(blocks);
  } else {
    drifts_.erase(path);
  }
  return changes;
}

std::optional<LogPosition> Following::look(const Context& context, const Path& path, bool reading) {
  return catch_up(context, path, reading).position;
}

bool Following::stayed_still(const Context& context, const Path& path, const LogPosition& position) {
  const Changes changes = catch_up(context, path, false);
  if (!changes.position || !changes.file_untouched) return false;
  return position.frames == 0 || changes.position->salts == position.salts;
}

std::optional<BlockSet> Following::changed_since(const Path& path, const Digest& image) const {
  const auto known = drifts_.find(path);
  if (known == drifts_.end()) return std::nullopt;
  for (const Drift& drift : known->second) {
    if (drift.image == image) return drift.blocks;
  }
  return std::nullopt;
}

void Following::begin_image(const Path& path, const std::optional<Digest>& base) {
  std::vector<Drift>& known = drifts_[path];
  std::erase_if(known, [&](const Drift& each) { return !each.image || each.image != base; });
  known.emplace_back();
}

bool Following::finish_image(const Path& path, const Digest& image) {
  std::vector<Drift>& known = drifts_[path];
  if (known.empty() || known.back().image) return false;
  std::erase_if(known, [&](const Drift& each) { return each.image == image; });
  known.back().image = image;
  return true;
}

std::shared_ptr<Following> Followers::of(const HostName& host) {
  const std::lock_guard lock(mutex_);
  const auto found = by_host_.find(host.str());
  return found == by_host_.end() ? nullptr : found->second;
}

std::shared_ptr<Following> Followers::find(const HostName& host, const Path& dir) {
  std::shared_ptr<Following> following = of(host);
  return following && following->dir() == dir && following->process().id() ? following : nullptr;
}

Result<std::shared_ptr<Following>> Followers::find_or_start(const HostName& host, const Path& dir) {
  const std::lock_guard starting(starting_);
  if (std::shared_ptr<Following> running = find(host, dir)) return running;
  end(host);
  auto following = std::make_shared<Following>(dir, TRY(FollowerProcess::start(program_, dir)));
  const std::lock_guard lock(mutex_);
  return by_host_[host.str()] = following;
}

std::vector<ProcessId> Followers::readers(const HostName& host) {
  const std::shared_ptr<Following> following = of(host);
  const std::optional<ProcessId> id = following ? following->process().id() : std::nullopt;
  return id ? std::vector{*id} : std::vector<ProcessId>();
}

void Followers::end(const HostName& host) {
  const std::shared_ptr<Following> following = of(host);
  if (!following) return;
  // It is listed for as long as it lives, or stop evidence would take it for a stray.
  following->process().end();
  const std::lock_guard lock(mutex_);
  std::erase_if(by_host_, [&](const auto& entry) { return entry.second == following; });
}

}  // namespace rehome::replica
