// Chooses the port for a row.
#pragma once

#include "plugins/data/registry/sql.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"

namespace rehome::registry {

// Use one for one transaction, and keep it until that has been committed.
class PortChooser {
 public:
  explicit PortChooser(Disk disk) : disk_(std::move(disk)) {}

  // Returns the port that `row` is to have, as EnsureRowRequest describes. If that is a sleeping instance's,
  // it takes the port from that row.
  Result<int64_t> choose(const Connection& db, const Row& row, const EnsureRowRequest& request);

 private:
  Result<std::optional<int64_t>> take_from_sleeper(const Connection& db, const Row& row,
                                                   const PortRange& range);
  Result<bool> lock_if_asleep(const Connection& db, int64_t port);

  Disk disk_;
  std::optional<FileLock> sleepers_lock_;  // It keeps the sleeper from waking on the port meanwhile.
};

// Remembers that a row has given the port up, so that it is reused last.
Status note_freed_port(const Connection& db, int64_t port);

}  // namespace rehome::registry
