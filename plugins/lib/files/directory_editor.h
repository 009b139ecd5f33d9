// Changes a stopped instance's directory in place, in a way that can be undone after a crash at any point.
//
// Changes are queued, and made in batches. A batch first writes its undo steps to PARKED/undo, then renames
// the entries that it replaces to PARKED/data, and only then creates and writes. No symlink is followed.
#pragma once

#include <functional>
#include <set>

#include "plugins/lib/files/confined_directory.h"
#include "plugins/lib/files/undo_log.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Paths are relative to the directory, and empty for the directory itself.
class DirectoryEditor {
 public:
  // `parked` must be on the file system of `dir`. It is created with the first change.
  static Result<DirectoryEditor> open(Context& context, const Path& dir, const Path& parked);

  // Undoes all that editors have recorded in `parked`, and removes that folder. Repeat it after a crash. If
  // `keep` is not empty, what this overwrites is parked there; otherwise it is discarded.
  static Status undo(Context& context, const Path& dir, const Path& parked, const Path& keep);

  // These do not see the changes that are still queued.
  Result<std::optional<struct stat>> status_of(const std::string& path) const { return dir_.status_of(path); }
  Result<std::string> symlink_text(const std::string& path) const { return dir_.symlink_text(path); }
  // As they will be after `finish`. The entry must exist, or have been given attributes.
  Result<FileAttributes> attributes_of(const std::string& path) const;

  // Parks what is at `path`, if anything. Undoing it also clears whatever has been put there since.
  Status vacate(const std::string& path);
  // The same for a database's WAL, index and journal, but not for ordinary files with those names.
  Status vacate_sidecars(const std::string& database);
  // These four vacate `path` first. What they make is private until it is given attributes.
  Status make_directory(const std::string& path);
  Status make_file(const std::string& path);
  Status make_symlink(const std::string& path, const std::string& target);
  Status make_link(const std::string& path, const std::string& original);

  // For a regular file. It keeps its inode, and all attributes but its time.
  Status write(const std::string& path, int64_t offset, std::string_view bytes);
  Status clear(const std::string& path, int64_t offset, int64_t length);
  Status resize(const std::string& path, int64_t size);
  // Takes effect in `finish`, and sets only what differs.
  Status set_attributes(const std::string& path, FileAttributes attributes);

  // Makes the queued changes. Fails with Code::unavailable, before making any, if the disk has no room.
  Status flush();
  // Flushes, sets attributes, and makes everything durable.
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

  Status preserve(const UndoStep& step, DirectoryEditor& keeper) const;
  Status undo_step(const UndoStep& step);

  Context* context_;
  ConfinedDirectory dir_;
  Path parked_;
  UndoLog log_;

  std::set<std::string> made_;  // What this editor has made needs no further undo steps.
  // Existing entries whose attributes are in the log, with the size that they had.
  std::map<std::string, int64_t> original_sizes_;
  std::map<std::string, FileAttributes> wanted_;
  std::set<std::string> keeps_new_time_;  // Written files that were given no attributes.

  // The queued batch.
  std::vector<UndoStep> steps_;
  std::set<std::string> vacated_;
  std::vector<std::pair<std::string, std::string>> to_park_;  // Each path, and its name under PARKED/data.
  std::vector<Change> changes_;
  int64_t queued_bytes_ = 0;
  int64_t needed_space_ = 0;
};

}  // namespace rehome
