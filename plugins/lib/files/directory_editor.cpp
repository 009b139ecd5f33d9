#include "plugins/lib/files/directory_editor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <ranges>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/os/files.h"

namespace rehome {
namespace {

using StepKind = UndoStep::Kind;

constexpr int64_t batch_bytes = int64_t{16} << 20U;
constexpr int64_t saved_block = 4096;
constexpr int64_t read_step = int64_t{1} << 20U;
// The estimated size of an undo step or a queued change, not counting its data.
constexpr int64_t step_overhead = 128;

bool is_all_zeros(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

Status punch_hole(const File& file, int64_t offset, int64_t length) {
  if (::fallocate(file.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length) == 0) return {};
  if (errno != EOPNOTSUPP) return os_error(errno, "cannot write", file.path().native());
  return file.write_at(offset, std::string(static_cast<size_t>(length), '\0'));
}

Status remove_empty_folders(const Path& path) {
  const std::optional<struct stat> found = TRY(inspect(path));
  if (!found || !S_ISDIR(found->st_mode)) return {};
  for (const std::string& name : TRY(list_directory(path))) TRY(remove_empty_folders(path / name));
  ::rmdir(path.c_str());
  return {};
}

}  // namespace

Result<DirectoryEditor> DirectoryEditor::open(Context& context, const Path& dir, const Path& parked) {
  return DirectoryEditor(context, dir, parked, TRY(UndoLog::open(parked / "undo")));
}

Result<FileAttributes> DirectoryEditor::attributes_of(const std::string& path) const {
  if (const auto wanted = wanted_.find(path); wanted != wanted_.end()) return wanted->second;
  return dir_.attributes_of(path);
}

void DirectoryEditor::log(UndoStep step) {
  const int64_t size = std::ssize(step.bytes) + std::ssize(step.path) + step_overhead;
  queued_bytes_ += size;
  needed_space_ += size;
  steps_.push_back(std::move(step));
}

Status DirectoryEditor::queue(Change change, int64_t growth) {
  changes_.push_back(std::move(change));
  queued_bytes_ += step_overhead;
  needed_space_ += growth;
  return queued_bytes_ >= batch_bytes ? flush() : context_->check_not_cancelled();
}

// Logs an existing entry's attributes and size before its first change. `finish` restores those attributes,
// because a write can clear a setuid bit, and an agent that is not root may have to make the entry writable.
Status DirectoryEditor::log_original(const std::string& path) {
  if (made_.contains(path) || original_sizes_.contains(path)) return {};
  const FileAttributes old = TRY(attributes_of(path));
  log({.kind = StepKind::attributes, .path = path, .attributes = old});
  const std::optional<struct stat> status = TRY(status_of(path));
  if (status && S_ISREG(status->st_mode)) {
    log({StepKind::resize, path, status->st_size});
    keeps_new_time_.insert(path);
  }
  original_sizes_[path] = status ? status->st_size : 0;
  wanted_[path] = old;
  return {};
}

// Returns an unused name under PARKED/data, so that nothing which was parked earlier is replaced.
Result<std::string> DirectoryEditor::parked_name(const std::string& path) {
  const auto is_free = [&](const std::string& name) -> Result<bool> {
    Path walked = parked_ / "data";
    for (const Path& part : Path(name)) {
      walked /= part;
      const std::optional<struct stat> found = TRY(inspect(walked));
      if (!found) return true;
      if (!S_ISDIR(found->st_mode)) return false;
    }
    return false;
  };
  std::string name = path;
  for (int copy = 2; !TRY(is_free(name)); ++copy) name = text(".rehome/{}/{}", copy, path);
  return name;
}

Status DirectoryEditor::vacate(const std::string& path) {
  if (made_.contains(parent_path_of(path)) || !vacated_.insert(path).second) return {};
  TRY(log_original(parent_path_of(path)));
  if (!TRY(status_of(path))) {
    log({StepKind::remove, path});
    return {};
  }
  const std::string name = TRY(parked_name(path));
  log({.kind = StepKind::move_back, .path = path, .bytes = name});
  to_park_.emplace_back(path, name);
  return {};
}

Status DirectoryEditor::vacate_sidecars(const std::string& database) {
  const std::optional<Location> at = TRY(dir_.locate(database));
  for (const std::string_view suffix : sidecar_suffixes) {
    const std::string name = at ? at->name + std::string(suffix) : "";
    if (at && name.size() <= NAME_MAX && has_sidecar_content(at->parent.get(), name))
      TRY(vacate(database + std::string(suffix)));
  }
  return {};
}

// `make` returns a negative number, with errno set, if it fails.
Status DirectoryEditor::create(const std::string& path, std::function<int(const Location&)> make) {
  TRY(vacate(path));
  made_.insert(path);
  return queue(
      [path, make = std::move(make)](ConfinedDirectory& dir) -> Status {
        TRY(dir.make_writable(parent_path_of(path)));
        return make(TRY(dir.require(path))) < 0 ? dir.failed("cannot create", path) : Status();
      },
      saved_block);
}

Status DirectoryEditor::make_directory(const std::string& path) {
  return create(path, [](const Location& at) {
    return ::mkdirat(at.parent.get(), at.name.c_str(), private_directory);
  });
}

Status DirectoryEditor::make_file(const std::string& path) {
  return create(path, [](const Location& at) {
    return Fd(::openat(at.parent.get(), at.name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       private_file))
        .get();
  });
}

Status DirectoryEditor::make_symlink(const std::string& path, const std::string& target) {
  return create(path, [target](const Location& at) {
    return ::symlinkat(target.c_str(), at.parent.get(), at.name.c_str());
  });
}

Status DirectoryEditor::make_link(const std::string& path, const std::string& original) {
  TRY(vacate(path));
  return queue(
      [path, original](ConfinedDirectory& dir) -> Status {
        TRY(dir.make_writable(parent_path_of(path)));
        const Location from = TRY(dir.require(original));
        const Location to = TRY(dir.require(path));
        if (::linkat(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str(), 0) == 0)
          return {};
        return dir.failed("cannot make the hard link", path);
      },
      0);
}

// Reads the bytes that a change will overwrite. It stops at the file's original size, because an undo
// truncates the file to that size anyway.
Result<std::string> DirectoryEditor::old_bytes(const std::string& path, int64_t offset, int64_t length) {
  if (made_.contains(path)) return "";
  std::string bytes(static_cast<size_t>(std::clamp<int64_t>(original_sizes_.at(path) - offset, 0, length)),
                    '\0');
  const size_t got = TRY(TRY(dir_.file(path, O_RDONLY))->read_at(offset, bytes));
  bytes.resize(got);
  return bytes;
}

// Only the blocks that differ are saved. All are written, since an equal block may be one that an earlier try
// wrote and failed to sync.
Status DirectoryEditor::write(const std::string& path, int64_t offset, std::string_view bytes) {
  TRY(log_original(path));
  const std::string old = TRY(old_bytes(path, offset, std::ssize(bytes)));
  int64_t growth = std::ssize(bytes) - std::ssize(old);
  for (size_t at = 0; at < old.size(); at += saved_block) {
    const std::string_view block = std::string_view(old).substr(at, saved_block);
    if (block == bytes.substr(at, block.size())) continue;
    if (is_all_zeros(block)) growth += saved_block;
    log({StepKind::write, path, offset + static_cast<int64_t>(at), std::string(block)});
  }
  queued_bytes_ += std::ssize(bytes);
  return queue(
      [path, offset, bytes = std::string(bytes)](ConfinedDirectory& dir) -> Status {
        return TRY(dir.file(path, O_WRONLY))->write_at(offset, bytes);
      },
      growth);
}

Status DirectoryEditor::clear(const std::string& path, int64_t offset, int64_t length) {
  TRY(log_original(path));
  for (int64_t at = offset; at < offset + length; at += read_step) {
    std::string old = TRY(old_bytes(path, at, std::min(read_step, offset + length - at)));
    if (old.empty()) break;
    if (is_all_zeros(old)) continue;
    const int64_t size = std::ssize(old);
    log({StepKind::write, path, at, std::move(old)});
    TRY(queue([path, at, size](ConfinedDirectory& dir)
                  -> Status { return punch_hole(*TRY(dir.file(path, O_WRONLY)), at, size); },
              0));
  }
  return {};
}

// Clears the part that is cut off first, which saves it to the undo log one batch at a time.
Status DirectoryEditor::resize(const std::string& path, int64_t size) {
  if (!made_.contains(path)) {
    const int64_t old_size = TRY(TRY(dir_.file(path, O_RDONLY))->status()).st_size;
    if (old_size == size) return {};
    TRY(clear(path, size, old_size - size));
    // If the file grows again, undoing that leaves zeros where the end had them.
    if (size < old_size) log({StepKind::resize, path, size});
  }
  return queue(
      [path, size](ConfinedDirectory& dir) -> Status { return TRY(dir.file(path, O_WRONLY))->resize(size); },
      0);
}

Status DirectoryEditor::set_attributes(const std::string& path, FileAttributes attributes) {
  TRY(log_original(path));
  keeps_new_time_.erase(path);
  wanted_[path] = std::move(attributes);
  return {};
}

Status DirectoryEditor::check_room() const {
  if (TRY(writable_bytes(dir_.root())) >= needed_space_ + least_free_bytes) return {};
  return failure(Code::unavailable, "the disk of {} has no room for the returned changes", dir_.root());
}

Status DirectoryEditor::park_entries() {
  if (to_park_.empty()) return {};
  for (const auto& [path, name] : to_park_) TRY(make_directories((parked_ / "data" / name).parent_path()));
  // Sync even if those folders existed, because an earlier attempt may have failed to. An entry must not be
  // moved into a folder that a power loss could remove.
  TRY(dir_.sync());
  for (const auto& [path, name] : to_park_) {
    TRY(dir_.make_writable(parent_path_of(path)));
    const Status moved = rename_unsynced(TRY(dir_.require(path)).path(), parked_ / "data" / name);
    if (!moved)
      return caused_by(waiting(moved.error().code, "cannot rename {}", dir_.root() / path),
                       moved.error().cause);
  }
  TRY(dir_.sync());
  return context_->fault_point("edit.parked");
}

Status DirectoryEditor::flush() {
  dir_.close_file();
  if (steps_.empty() && changes_.empty()) return {};
  TRY(check_room());
  if (log_.is_empty()) {
    for (const char* folder : {"data", "undo"}) TRY(make_directories(parked_ / folder));
    TRY(dir_.sync());
  }
  if (!steps_.empty()) TRY(log_.append(steps_));
  TRY(context_->fault_point("edit.logged"));
  TRY(park_entries());
  for (const Change& change : changes_) TRY(change(dir_));
  dir_.close_file();
  steps_.clear();
  vacated_.clear();
  to_park_.clear();
  changes_.clear();
  queued_bytes_ = needed_space_ = 0;
  return context_->fault_point("edit.changed");
}

Status DirectoryEditor::finish() {
  TRY(flush());
  // In reverse order, a directory comes after its entries. Its new mode may deny this process access to them.
  for (auto& [path, attributes] : wanted_ | std::views::reverse) {
    if (keeps_new_time_.contains(path)) attributes.nanoseconds = UTIME_OMIT;
    TRY(dir_.apply_attributes(path, attributes));
  }
  return wanted_.empty() ? Status() : dir_.sync();
}

// Makes the editor `backup` park or save the data that undoing `step` would destroy.
Status DirectoryEditor::preserve(const UndoStep& step, DirectoryEditor& backup) const {
  const std::optional<struct stat> status = TRY(status_of(step.path));
  if (!status) return {};
  if (step.kind == StepKind::remove ||
      (step.kind == StepKind::move_back && TRY(is_present(parked_ / "data" / step.bytes))))
    return backup.vacate(step.path);
  if (!S_ISREG(status->st_mode)) return {};
  if (step.kind == StepKind::write) return backup.write(step.path, step.number, step.bytes);
  return step.kind == StepKind::resize ? backup.clear(step.path, step.number, status->st_size - step.number)
                                       : Status();
}

// Idempotent. It also works if the change that the step undoes was never made.
Status DirectoryEditor::undo_step(const UndoStep& step) {
  const std::optional<Location> at = TRY(dir_.locate(step.path));
  if (!at) return {};
  if (step.kind == StepKind::attributes) return dir_.apply_attributes(step.path, step.attributes);
  const std::optional<struct stat> status = TRY(status_of(step.path));
  if (step.kind == StepKind::write || step.kind == StepKind::resize) {
    if (!status || !S_ISREG(status->st_mode)) return {};
    const File* opened = TRY(dir_.file(step.path, O_WRONLY));
    return step.kind == StepKind::write ? opened->write_at(step.number, step.bytes)
                                        : opened->resize(step.number);
  }
  dir_.close_file();
  const Path parked = parked_ / "data" / step.bytes;
  if (step.kind == StepKind::move_back && !TRY(is_present(parked))) return {};
  TRY(dir_.make_writable(parent_path_of(step.path)));
  if (status) TRY(remove_durably(dir_.root() / step.path));
  return step.kind == StepKind::move_back ? rename_durably(parked, dir_.root() / step.path) : Status();
}

Status DirectoryEditor::undo(Context& context, const Path& dir, const Path& parked, const Path& keep) {
  DirectoryEditor editor = TRY(open(context, dir, parked));
  while (!editor.log_.is_empty()) {
    const std::vector<UndoStep> batch = TRY(editor.log_.last());
    if (!keep.empty()) {
      DirectoryEditor backup = TRY(open(context, dir, keep));
      for (const UndoStep& step : batch | std::views::reverse) TRY(editor.preserve(step, backup));
      TRY(backup.finish());
    }
    for (const UndoStep& step : batch | std::views::reverse) {
      TRY(context.check_not_cancelled());
      TRY(editor.undo_step(step));
    }
    editor.dir_.close_file();
    TRY(editor.dir_.sync());
    TRY(context.fault_point("edit.undone"));
    TRY(editor.log_.remove_last());
  }
  // Remove only empty folders, so that an entry which could not be moved back stays parked.
  return remove_empty_folders(parked);
}

}  // namespace rehome
