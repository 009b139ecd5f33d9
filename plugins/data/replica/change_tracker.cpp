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
  const File dev_null = TRY(File::open("/dev/null", O_WRONLY));
  const Command command{.arguments = {program, dir, follower_protocol_version}, .environment = Variables()};
  const Lock lock(process->mutex_);
  process->child_.emplace(
      TRY(process->spawn_from_own_thread(command, {theirs.get(), dev_null.fd(), dev_null.fd()})));
  const std::optional<Process> found = TRY(find_process(process->child_->pid()));
  if (!found) return waiting(Code::unavailable, "the WAL follower has gone");
  process->id_ = found->id;
  return process;
}

// The kernel kills the child when the thread that spawned it ends, and the thread of a hook call may be
// short-lived. So the child is spawned from a thread that lives as long as this object.
Result<Child> FollowerProcess::spawn_from_own_thread(const Command& command, const StandardStreams& streams) {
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

Result<FollowerReport> FollowerProcess::ask(const FollowerRequest& request) {
  const Deadline deadline(answer_timeout);
  Result<FollowerReport> changes = send_message(socket_.get(), encode(request), deadline)
                                       .and_then([&] { return receive_message(socket_.get(), deadline); })
                                       .and_then(decode<FollowerReport>);
  if (!changes) end();
  return changes;
}

std::optional<ProcessId> FollowerProcess::id() const {
  const Lock lock(mutex_);
  if (!child_ || !is_alive(id_).value_or(true)) return std::nullopt;
  return id_;
}

void FollowerProcess::end() {
  const Lock lock(mutex_);
  child_.reset();
}

FollowerReport ChangeTracker::ask(const Context& context, const FollowerRequest& request) {
  if (lost_) return {};
  Result<FollowerReport> changes = process_->ask(request);
  if (changes) return std::move(*changes);
  context.log(Level::warning,
              text("the databases in {} are compared in full: {}", dir_, changes.error().str()));
  lost_ = true;
  known_changes_.clear();
  return {};
}

void ChangeTracker::follow(const Context& context, const std::vector<Path>& databases) {
  const std::set<Path> kept(databases.begin(), databases.end());
  std::erase_if(known_changes_, [&](const auto& entry) { return !kept.contains(entry.first); });
  ask(context, {.follow = databases});
}

FollowerReport ChangeTracker::catch_up(const Context& context, const Path& path, bool reading) {
  FollowerReport changes = ask(context, {.database = path, .reading = reading});
  if (changes.blocks) {
    const BlockSet blocks = BlockSet::unpack(*changes.blocks);
    for (ChangesSinceImage& since : known_changes_[path]) since.blocks.add(blocks);
  } else {
    known_changes_.erase(path);
  }
  return changes;
}

std::optional<WalPosition> ChangeTracker::refresh(const Context& context, const Path& path, bool reading) {
  return catch_up(context, path, reading).position;
}

bool ChangeTracker::finish_reading(const Context& context, const Path& path, const WalPosition& position) {
  const FollowerReport changes = catch_up(context, path, false);
  if (!changes.position || !changes.file_untouched) return false;
  return position.frames == 0 || changes.position->salts == position.salts;
}

std::optional<BlockSet> ChangeTracker::changed_since(const Path& path, const Digest& image) const {
  const auto known = known_changes_.find(path);
  if (known == known_changes_.end()) return std::nullopt;
  for (const ChangesSinceImage& since : known->second) {
    if (since.image == image) return since.blocks;
  }
  return std::nullopt;
}

void ChangeTracker::begin_image(const Path& path, const std::optional<Digest>& base) {
  std::vector<ChangesSinceImage>& known = known_changes_[path];
  std::erase_if(known, [&](const ChangesSinceImage& each) { return !each.image || each.image != base; });
  known.emplace_back();
}

bool ChangeTracker::finish_image(const Path& path, const Digest& image) {
  std::vector<ChangesSinceImage>& known = known_changes_[path];
  if (known.empty() || known.back().image) return false;
  std::erase_if(known, [&](const ChangesSinceImage& each) { return each.image == image; });
  known.back().image = image;
  return true;
}

std::shared_ptr<ChangeTracker> Followers::of(const HostName& host) {
  const Lock lock(mutex_);
  const auto found = by_host_.find(host.str());
  return found == by_host_.end() ? nullptr : found->second;
}

std::shared_ptr<ChangeTracker> Followers::find(const HostName& host, const Path& dir) {
  std::shared_ptr<ChangeTracker> tracker = of(host);
  return tracker && tracker->dir() == dir && tracker->process().id() ? tracker : nullptr;
}

Result<std::shared_ptr<ChangeTracker>> Followers::find_or_start(const HostName& host, const Path& dir) {
  const Lock starting(starting_);
  if (std::shared_ptr<ChangeTracker> running = find(host, dir)) return running;
  end(host);
  auto tracker = std::make_shared<ChangeTracker>(dir, TRY(FollowerProcess::start(program_, dir)));
  const Lock lock(mutex_);
  return by_host_[host.str()] = tracker;
}

std::vector<ProcessId> Followers::readers(const HostName& host) {
  const std::shared_ptr<ChangeTracker> tracker = of(host);
  const std::optional<ProcessId> id = tracker ? tracker->process().id() : std::nullopt;
  return id ? std::vector{*id} : std::vector<ProcessId>();
}

void Followers::end(const HostName& host) {
  const std::shared_ptr<ChangeTracker> tracker = of(host);
  if (!tracker) return;
  // Kill the process before removing it from the map. While it lives, readers() must name it, or the check
  // that the app has stopped would take it for a stray process.
  tracker->process().end();
  const Lock lock(mutex_);
  std::erase_if(by_host_, [&](const auto& entry) { return entry.second == tracker; });
}

}  // namespace rehome::replica
