// The record of what an edit in place has overwritten. It is a folder of numbered files, each with the steps
// that undo one batch of changes. docs/formats-files.md defines the format.
#pragma once

#include "plugins/lib/files/confined_directory.h"

namespace rehome {

struct UndoStep {
  enum class Kind : char {
    remove = 'r',      // Nothing was at `path`.
    move_back = 'm',   // What was at `path` is now at `bytes`, which is relative to the parked entries.
    write = 'w',       // The file had `bytes` at the offset `number`.
    resize = 's',      // The file is to be cut or extended to `number` bytes.
    attributes = 'a',  // The entry had `attributes`.
  };
  Kind kind = Kind::remove;
  std::string path;  // Relative to the instance's directory, and empty for that itself.
  int64_t number = 0;
  std::string bytes;
  FileAttributes attributes;
};

class UndoLog {
 public:
  static Result<UndoLog> open(Path folder);

  bool is_empty() const { return batches_.empty(); }
  // The batch is durable on return, and is never found in part.
  Status append(const std::vector<UndoStep>& batch);
  // Both require a batch.
  Result<std::vector<UndoStep>> last() const;
  Status remove_last();

 private:
  explicit UndoLog(Path folder) : folder_(std::move(folder)) {}
  Path file_of(int64_t batch) const;

  Path folder_;
  std::vector<int64_t> batches_;  // In ascending order.
};

}  // namespace rehome
