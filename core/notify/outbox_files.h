// The outbox's folder: one file for each firing, in a folder for each host.
#pragma once

#include "core/notify/firing.h"

namespace rehome {

// For one writer at a time. Anybody may read meanwhile.
class OutboxFiles {
 public:
  explicit OutboxFiles(Path folder) : folder_(std::move(folder)) {}

  // As Firing::file gives them.
  Result<std::vector<Path>> list() const;
  // Nothing when it is absent; Code::corrupt when it is there and cannot be used.
  Result<std::optional<Firing>> load(const Path& file) const;
  // Code::conflict when the file exists.
  Status create(const Firing& firing) const;
  Status update(const Firing& firing) const;
  Status remove(const Path& file) const;

  Path path_of(const Path& file) const { return folder_ / file; }

 private:
  Path folder_;
};

}  // namespace rehome
