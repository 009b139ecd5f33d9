// DirectoryEditor's record of what it has overwritten. The log is a folder of numbered files, each with the
// steps that undo one batch of changes. docs/formats-files.md defines the format.
#pragma once

#include "plugins/lib/files/confined_directory.h"

namespace rehome {

// One step of an undo. The steps of a batch are undone in reverse order.
struct UndoStep {
  enum class Kind : char {
    remove = 'r',      // Remove `path`, where there was nothing before.
    move_back = 'm',   // Rename the parked entry PARKED/data/`bytes` back to `path`.
    write = 'w',       // Write `bytes` at the offset `number`.
    resize = 's',      // Truncate or extend the file to `number` bytes.
    attributes = 'a',  // Restore `attributes`.
  };
  Kind kind = Kind::remove;
  std::string path;  // Relative to the instance's directory. Empty for the directory itself.
  int64_t number = 0;
  std::string bytes;
  FileAttributes attributes;
};

// A stack of batches on disk. Not thread-safe.
class UndoLog {
 public:
  // Lists the batches in `folder`, which may be absent, and deletes any half-written one.
  static Result<UndoLog> open(Path folder);

  bool is_empty() const { return batches_.empty(); }
  // Adds a batch atomically. It is durable on return.
  Status append(const std::vector<UndoStep>& batch);
  // Reads the newest batch, which must exist. Fails with Code::corrupt if its checksum is wrong.
  Result<std::vector<UndoStep>> last() const;
  // Durably removes the newest batch, which must exist.
  Status remove_last();

 private:
  explicit UndoLog(Path folder) : folder_(std::move(folder)) {}
  Path file_of(int64_t batch) const;

  Path folder_;
  std::vector<int64_t> batches_;  // In ascending order.
};

}  // namespace rehome
