// Creates registry.db, checks its format, and runs transactions on it. The agent and commands may use the
// file at the same time, each from its own process.
#pragma once

#include "plugins/data/registry/sql.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::registry {

// The values of the file's `user_version`. It has the second only while it has a cron timer, which an older
// rehome would fire without a pause, or lose in a move.
constexpr int64_t first_format = 1;
constexpr int64_t format_with_cron = 2;

enum class Intent {
  read,
  change,  // Changes existing rows, so it does not create the file.
  create,  // May add a row, so it creates the file if that is missing.
};

// The plugin's state. Thread-safe: the transactions of one process run one at a time.
class RegistryFile {
 public:
  using Work = std::function<Status(const Connection&)>;

  explicit RegistryFile(Path path) : path_(std::move(path)) {}

  // Runs `work` in one transaction. If `work` succeeds the commit is durable on return, and otherwise it is
  // rolled back. A failed commit of a write has Outcome::unknown. Until the first Intent::create there is no
  // file, and `work` sees empty tables in memory.
  Status transact(Intent intent, const Context& context, const Work& work);

 private:
  Status connect(Intent intent) REQUIRES(mutex_);
  Status sync_last_commit() REQUIRES(mutex_);
  Status run_on_file(Intent intent, const Work& work) REQUIRES(mutex_);

  Path path_;
  Mutex mutex_;
  std::optional<Connection> connection_ GUARDED_BY(mutex_);
  // The connection's `data_version` when all commits were last known to be synced. Only the commits of other
  // connections change that number.
  std::optional<int64_t> synced_version_ GUARDED_BY(mutex_);
};

}  // namespace rehome::registry
