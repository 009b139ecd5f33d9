// Changes a stopped instance's directory in place, so that the change can be undone after a crash at any
// point. A rollback uses it to apply the target's writes to the source's own copy.
//
// Changes are queued and made in batches. A batch first writes its undo steps to PARKED/undo, then renames
// the entries that it replaces into PARKED/data, and only then creates and writes files.
#pragma once

#include <functional>
#include <set>

#include "plugins/lib/files/confined_directory.h"
#include "plugins/lib/files/undo_log.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Paths are relative to the directory, and the empty path is the directory itself. No symlink is followed.
// Any call that queues a change may flush a full batch, and so can fail as `flush` does. Changes are durable
// only after `finish`. Not thread-safe.
class DirectoryEditor {
 public:
  // `parked` must be on the same file system as `dir`. It is created with the first change. `context` must
  // outlive the editor.
  static Result<DirectoryEditor> open(Context& context, const Path& dir, const Path& parked);

  // Durably undoes every change that is recorded in `parked`, and removes that folder. Call it again after a
  // crash. Data that the undo overwrites is parked in `keep`, or discarded if `keep` is empty.
  static Status undo(Context& context, const Path& dir, const Path& parked, const Path& keep);

  // These two read the disk, so they do not see changes that are still queued.
  Result<std::optional<struct stat>> status_of(const std::string& path) const { return dir_.status_of(path); }
  Result<std::string> symlink_text(const std::string& path) const { return dir_.symlink_text(path); }
  // Returns the attributes that the entry will have after `finish`. The entry must exist, or have been passed
  // to `set_attributes`.
  Result<FileAttributes> attributes_of(const std::string& path) const;

  // Parks the entry at `path`, if there is one. Undoing this also removes whatever has been created there
  // since.
  Status vacate(const std::string& path);
  // Vacates a database's WAL, WAL index and journal. Ordinary files that merely have those names stay.
  Status vacate_sidecars(const std::string& database);
  // These four vacate `path` first. Only the owner can access a new file or directory until it is given
  // attributes. `make_link` makes a hard link.
  Status make_directory(const std::string& path);
  Status make_file(const std::string& path);
  Status make_symlink(const std::string& path, const std::string& target);
  Status make_link(const std::string& path, const std::string& original);

  // These three change a regular file, which keeps its inode and every attribute except its modification
  // time. `clear` zeroes a range.
  Status write(const std::string& path, int64_t offset, std::string_view bytes);
  Status clear(const std::string& path, int64_t offset, int64_t length);
  Status resize(const std::string& path, int64_t size);
  // Takes effect in `finish`, which sets only the attributes that differ.
  Status set_attributes(const std::string& path, FileAttributes attributes);

  // Makes the queued changes. If the disk has no room for them, it fails with Code::unavailable and makes
  // none.
  Status flush();
  // Flushes, applies the attributes, and makes all changes durable.
  Status finish();

 private:
  using Change = std::function<Status(ConfinedDirectory&)>;
  using Location = ConfinedDirectory::Location;

  DirectoryEditor(Context& context, Path dir, Path parked, UndoLog log)
      : context_(&context), dir_(std::move(dir)), parked_(std::move(parked)), log_(std::move(log)) {}

  Status log_original(const std::string& path);
  Status create(const std::string& path, std::function<int(const Location&)> make);
  Result<std::string> old_bytes(const std::string& path, int64_t offset, int64_t length);
  Result<std::string> parked_name(const std::string& path);
  Status queue(Change change, int64_t growth);
  void log(UndoStep step);

  Status check_room() const;
  Status park_entries();

  Status preserve(const UndoStep& step, DirectoryEditor& backup) const;
  Status undo_step(const UndoStep& step);

  Context* context_;
  ConfinedDirectory dir_;
  Path parked_;
  UndoLog log_;

  // Entries that this editor created. Changes to them need no further undo steps.
  std::set<std::string> made_;
  // Existing entries whose original attributes are in the undo log, with their original sizes.
  std::map<std::string, int64_t> original_sizes_;
  // The attributes that `finish` will apply.
  std::map<std::string, FileAttributes> wanted_;
  // Files that were written but given no attributes. `finish` leaves their new modification time.
  std::set<std::string> keeps_new_time_;

  // The queued batch.
  std::vector<UndoStep> steps_;
  std::set<std::string> vacated_;
  std::vector<std::pair<std::string, std::string>> to_park_;  // Each path, and its name under PARKED/data.
  std::vector<Change> changes_;
  int64_t queued_bytes_ = 0;
  int64_t needed_space_ = 0;
};

}  // namespace rehome
