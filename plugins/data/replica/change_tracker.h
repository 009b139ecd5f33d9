// The agent's side of wal-follower. It tells send.cpp which blocks of a database may have changed since an
// earlier round, so that a live round need not read the whole database. None of this is stored, so the first
// round after a restart compares every block.
#pragma once

#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "plugins/data/replica/wal/block_set.h"
#include "plugins/data/replica/wal/follower_protocol.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/names.h"
#include "sdk/internal/os/process.h"

namespace rehome::replica {

// Returns the path of the installed wal-follower.
Path follower_program();

// One running wal-follower and the socket to it. The process is killed when this object is destroyed or the
// agent dies.
class FollowerProcess {
 public:
  // `dir` is the instance's directory. The follower follows no database until it is asked to.
  static Result<std::unique_ptr<FollowerProcess>> start(const Path& program, const Path& dir);
  FollowerProcess() = default;
  FollowerProcess(const FollowerProcess&) = delete;
  FollowerProcess& operator=(const FollowerProcess&) = delete;
  ~FollowerProcess();

  // Sends a request and waits up to 10 s for the answer. On any error it kills the process. Only one thread
  // may call this at a time.
  Result<FollowerReport> ask(const FollowerRequest& request);

  // Returns nothing once the process has exited. Thread-safe.
  std::optional<ProcessId> id() const;
  // Kills the process and waits until it is gone. Thread-safe.
  void end();

 private:
  Result<Child> spawn_from_own_thread(const Command& command, const StandardStreams& streams);

  Fd socket_;
  ProcessId id_;
  mutable Mutex mutex_;
  std::optional<Child> child_ GUARDED_BY(mutex_);
  std::promise<void> ended_;
  std::jthread parent_;
};

// Accumulates the reports of one instance's follower. A failure of the follower is never an error: it is
// logged, and from then on no changes are known.
//
// For a database of a running app, a round calls refresh(), changed_since() and begin_image(), reads the
// blocks, and then calls refresh() and finish_image().
class ChangeTracker {
 public:
  ChangeTracker(Path dir, std::unique_ptr<FollowerProcess> process)
      : dir_(std::move(dir)), process_(std::move(process)) {}

  const Path& dir() const { return dir_; }
  FollowerProcess& process() { return *process_; }
  // A round must hold this lock while it calls the functions below.
  std::unique_lock<std::mutex> lock_for_round() { return std::unique_lock(round_mutex_); }

  // Sets the databases to follow, as paths relative to dir(). All others are forgotten.
  void follow(const Context& context, const std::vector<Path>& databases);
  // Fetches the changes up to the database's last commit. Returns the position of that commit, or nothing if
  // the database is not being followed. Set `reading` if the caller is going to read pages from the WAL up to
  // that position.
  std::optional<WalPosition> refresh(const Context& context, const Path& path, bool reading);
  // Refreshes, and tells the follower that the caller has stopped reading the WAL. Returns true if the
  // database file, and the WAL up to `position`, have not changed since the previous refresh.
  bool finish_reading(const Context& context, const Path& path, const WalPosition& position);
  // Returns the blocks that may differ from the image with the digest `image`, as of the last refresh.
  // Returns nothing if any block may differ.
  std::optional<BlockSet> changed_since(const Path& path, const Digest& image) const;

  // Starts to collect changes for an image that is about to be read. The last refresh must have returned a
  // position. Of the earlier images, only `base` is remembered.
  void begin_image(const Path& path, const std::optional<Digest>& base);
  // Records the digest of the image that was read. Returns false if the follower may have missed a change
  // since begin_image().
  bool finish_image(const Path& path, const Digest& image);

 private:
  struct ChangesSinceImage {
    std::optional<Digest> image;  // Unset while the image is being read.
    BlockSet blocks;
  };

  FollowerReport ask(const Context& context, const FollowerRequest& request);
  FollowerReport catch_up(const Context& context, const Path& path, bool reading);

  Path dir_;
  std::unique_ptr<FollowerProcess> process_;
  // Guards `lost_` and `known_changes_`. It is not a Mutex because its lock is returned to the caller.
  std::mutex round_mutex_;
  bool lost_ = false;  // A request has failed, so the follower is gone.
  std::map<Path, std::vector<ChangesSinceImage>> known_changes_;
};

// The plugin's state: a tracker for each instance that is being followed. Thread-safe.
class Followers {
 public:
  explicit Followers(Path program) : program_(std::move(program)) {}

  // Returns null unless the host has a live follower for that directory.
  std::shared_ptr<ChangeTracker> find(const HostName& host, const Path& dir);
  // Replaces a follower that has exited, or that follows another directory.
  Result<std::shared_ptr<ChangeTracker>> find_or_start(const HostName& host, const Path& dir);
  // Returns the id of the host's follower, if it has a live one.
  std::vector<ProcessId> readers(const HostName& host);
  // Kills the host's follower, even if a round is using it, and waits until it is gone.
  void end(const HostName& host);

 private:
  std::shared_ptr<ChangeTracker> of(const HostName& host);

  Path program_;
  Mutex starting_;  // Lets one find_or_start() run at a time. It is taken before `mutex_`.
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<ChangeTracker>> by_host_ GUARDED_BY(mutex_);
};

}  // namespace rehome::replica
