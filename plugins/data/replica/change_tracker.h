// What the agent knows from its followers: in which blocks a database may differ from an image that it sent.
// None of this is stored, so after a restart every block is compared once more.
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
#include "sdk/cpp/types/names.h"
#include "sdk/cpp/types/process_id.h"
#include "sdk/internal/os/spawn.h"

namespace rehome::replica {

Path follower_program();

class FollowerProcess {
 public:
  static Result<std::unique_ptr<FollowerProcess>> start(const Path& program, const Path& dir);
  FollowerProcess() = default;
  FollowerProcess(const FollowerProcess&) = delete;
  FollowerProcess& operator=(const FollowerProcess&) = delete;
  ~FollowerProcess();

  // One thread at a time. An error ends the process.
  Result<FollowerReport> ask(const FollowerRequest& request);

  // Any thread may call these two. Nothing once it has exited.
  std::optional<ProcessId> id() const;
  // Returns when it is gone.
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

// One instance's. Trouble with the follower is never an error: it only means that nothing is known.
class ChangeTracker {
 public:
  ChangeTracker(Path dir, std::unique_ptr<FollowerProcess> process)
      : dir_(std::move(dir)), process_(std::move(process)) {}

  const Path& dir() const { return dir_; }
  FollowerProcess& process() { return *process_; }
  // A round has this while it uses the functions below.
  std::unique_lock<std::mutex> lock_for_round() { return std::unique_lock(round_mutex_); }

  void follow(const Context& context, const std::vector<Path>& databases);
  // Brings what is known up to the database's last commit, and gives that if the database is followed.
  // With `reading`, the caller may then read the log up to there.
  std::optional<WalPosition> refresh(const Context& context, const Path& path, bool reading);
  // A look that ends the reading. Says whether the file, and the log up to `position`, stayed as they were
  // at the last look.
  bool finish_reading(const Context& context, const Path& path, const WalPosition& position);
  // As of the last look. Nothing when any block may differ from the image with that digest.
  std::optional<BlockSet> changed_since(const Path& path, const Digest& image) const;

  // For an image that is read after a look that gave a position. Of older ones, only `base` stays known.
  void begin_image(const Path& path, const std::optional<Digest>& base);
  // False if doubt has arisen since it was begun.
  bool finish_image(const Path& path, const Digest& image);

 private:
  struct ChangesSinceImage {
    std::optional<Digest> image;  // Nothing while it is being read.
    BlockSet blocks;
  };

  FollowerReport ask(const Context& context, const FollowerRequest& request);
  FollowerReport catch_up(const Context& context, const Path& path, bool reading);

  Path dir_;
  std::unique_ptr<FollowerProcess> process_;
  std::mutex round_mutex_;
  bool lost_ = false;
  std::map<Path, std::vector<ChangesSinceImage>> known_changes_;
};

// The plugin's state. Any thread may use it.
class Followers {
 public:
  explicit Followers(Path program) : program_(std::move(program)) {}

  // Nothing unless a live follower has that directory.
  std::shared_ptr<ChangeTracker> find(const HostName& host, const Path& dir);
  Result<std::shared_ptr<ChangeTracker>> find_or_start(const HostName& host, const Path& dir);
  std::vector<ProcessId> readers(const HostName& host);
  // Returns once the process is gone, even if a round is using it.
  void end(const HostName& host);

 private:
  std::shared_ptr<ChangeTracker> of(const HostName& host);

  Path program_;
  Mutex starting_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<ChangeTracker>> by_host_ GUARDED_BY(mutex_);
};

}  // namespace rehome::replica
