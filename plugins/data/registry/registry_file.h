// The registry's file: its creation, its format, and transactions on it.
#pragma once

#include "plugins/data/registry/sql.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::registry {

enum class Intent {
  read,
  change,  // Changes rows that are there, so has no need of a file that is not.
  create,
};

class RegistryFile {
 public:
  using Work = std::function<Status(const Connection&)>;

  explicit RegistryFile(Path path) : path_(std::move(path)) {}

  // Runs `work` in one transaction, and commits durably if that is ok. Until the first Intent::create
  // there is no file, and work is shown empty tables.
  Status transact(Intent intent, const Context& context, const Work& work);

 private:
  Status connect(Intent intent) REQUIRES(mutex_);
  Status sync_last_commit() REQUIRES(mutex_);
  Status run_on_file(Intent intent, const Work& work) REQUIRES(mutex_);

  Path path_;
  Mutex mutex_;
  std::optional<Connection> connection_ GUARDED_BY(mutex_);
  // The connection's `data_version` when all commits were known to be synced. Only others' commits change it.
  std::optional<int64_t> synced_version_ GUARDED_BY(mutex_);
};

}  // namespace rehome::registry
