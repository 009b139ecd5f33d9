// The agent's end of one wal-follower, which dies with this object or with the agent.
#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "plugins/data/replica/channel.h"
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
  Result<Changes> ask(const Order& order);

  // Any thread may call these two. Nothing once it has exited.
  std::optional<ProcessId> id() const;
  // Returns when it is gone.
  void end();

 private:
  Result<Child> spawn_for_good(const Command& command, const StandardStreams& streams);

  Fd socket_;
  ProcessId id_;
  mutable std::mutex mutex_;
  std::optional<Child> child_;
  std::promise<void> ended_;
  std::jthread parent_;
};

}  // namespace rehome::replica
