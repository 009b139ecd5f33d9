#include "plugins/lib/files/directory_editor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <ranges>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/os/rename.h"

namespace rehome {
namespace {

using StepKind = UndoStep::Kind;

constexpr int64_t batch_bytes = int64_t{16} << 20U;
constexpr int64_t saved_block = 4096;
constexpr int64_t read_step = int64_t{1} << 20U;
// What a step or a queued change is taken to cost beside its bytes.
constexpr int64_t step_overhead = 128;

std::string parent_path_of(const std::string& path) { return Path(path).parent_path(); }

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

Path DirectoryEditor::Location::path() const { return text("/proc/self/fd/{}/{}", parent.get(), name); }

Failure DirectoryEditor::failed(std::string_view action, const std::string& path) const {
  const int number = errno;
  return os_error(number, action, (dir_ / path).native());
}

// Nothing if the parent is absent, or the way to it leads through a file or a symlink.
Result<std::optional<DirectoryEditor::Location>> DirectoryEditor::locate(const std::string& path) const {
  constexpr int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  Fd parent(::open(dir_.c_str(), flags));
  if (!parent) return failed("cannot open", "");
  for (const Path& name : Path(path).parent_path()) {
    Fd next(::openat(parent.get(), name.c_str(), flags | O_NOFOLLOW));
    if (!next && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
    if (!next) return failed("cannot open", parent_path_of(path));
    parent = std::move(next);
  }
  return Location{std::move(parent), path.empty() ? "." : Path(path).filename().native()};
}

Result<DirectoryEditor::Location> DirectoryEditor::require(const std::string& path) const {
  std::optional<Location> found = TRY(locate(path));
  if (found) return std::move(*found);
  return failure(Code::corrupt, "the way to {} leads through a symlink or a file", dir_ / path);
}

Result<std::optional<struct stat>> DirectoryEditor::status_of(const std::string& path) const {
  const std::optional<Location> at = TRY(locate(path));
  if (!at) return std::nullopt;
  struct stat status {};
  if (::fstatat(at->parent.get(), at->name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  // A database's name can be too long to have a sidecar.
  if (errno == ENOENT || errno == ENAMETOOLONG) return std::nullopt;
  return failed("cannot inspect", path);
}

Result<std::string> DirectoryEditor::symlink_text(const std::string& path) const {
  const Location at = TRY(require(path));
  std::string target(PATH_MAX, '\0');
  const ssize_t got = ::readlinkat(at.parent.get(), at.name.c_str(), target.data(), target.size());
  if (got < 0) return failed("cannot read", path);
  return target.substr(0, static_cast<size_t>(got));
}

Result<FileAttributes> DirectoryEditor::attributes_of(const std::string& path) const {
  if (const auto wanted = wanted_.find(path); wanted != wanted_.end()) return wanted->second;
  const std::optional<struct stat> status = TRY(status_of(path));
  if (!status) return failure(Code::corrupt, "this box's own copy lacks {}", dir_ / path);
  const auto xattrs = read_xattrs(TRY(require(path)).path());
  if (!xattrs) return os_error(xattrs.error(), "cannot read", (dir_ / path).native());
  return FileAttributes{status->st_mode & ALLPERMS, status->st_uid,          status->st_gid,
                        status->st_mtim.tv_sec,     status->st_mtim.tv_nsec, *xattrs};
}

// The file stays open until another is asked for, or the batch ends.
Result<const File*> DirectoryEditor::file(const std::string& path, int access) {
  if (open_file_ && opened_as_ == std::pair(path, access)) return &*open_file_;
  open_file_.reset();
  if (access != O_RDONLY) TRY(unlock(path));
  const Location at = TRY(require(path));
  Fd fd(::openat(at.parent.get(), at.name.c_str(), access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!fd) return failed("cannot open", path);
  opened_as_ = {path, access};
  return &open_file_.emplace(std::move(fd), dir_ / path);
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
  return queued_bytes_ >= batch_bytes ? flush() : context_->carry_on();
}

// Logs an existing entry's attributes and size before its first change. `finish` gives it those attributes
// again, since a write can clear a setuid bit, and an agent that is not root may have to unlock the entry.
Status DirectoryEditor::note(const std::string& path) {
  if (made_.contains(path) || noted_.contains(path)) return {};
  const FileAttributes old = TRY(attributes_of(path));
  log({.kind = StepKind::attributes, .path = path, .attributes = old});
  const std::optional<struct stat> status = TRY(status_of(path));
  if (status && S_ISREG(status->st_mode)) {
    log({StepKind::resize, path, status->st_size});
    keeps_new_time_.insert(path);
  }
  noted_[path] = status ? status->st_size : 0;
  wanted_[path] = old;
  return {};
}

Status DirectoryEditor::note_parent_of(const std::string& path) { return note(parent_path_of(path)); }

// Nothing that was parked before is replaced.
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
  TRY(note_parent_of(path));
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
  const std::optional<Location> at = TRY(locate(database));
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
      [path, make = std::move(make)](DirectoryEditor& editor) -> Status {
        TRY(editor.unlock(parent_path_of(path)));
        return make(TRY(editor.require(path))) < 0 ? editor.failed("cannot create", path) : Status();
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
      [path, original](DirectoryEditor& editor) -> Status {
        TRY(editor.unlock(parent_path_of(path)));
        const Location from = TRY(editor.require(original));
        const Location to = TRY(editor.require(path));
        if (::linkat(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str(), 0) == 0)
          return {};
        return editor.failed("cannot make the hard link", path);
      },
      0);
}

// Shorter than `length` where the file ended when it was noted. Undoing cuts off all beyond that.
Result<std::string> DirectoryEditor::old_bytes(const std::string& path, int64_t offset, int64_t length) {
  if (made_.contains(path)) return "";
  std::string bytes(static_cast<size_t>(std::clamp<int64_t>(noted_.at(path) - offset, 0, length)), '\0');
  const size_t got = TRY(TRY(file(path, O_RDONLY))->read_at(offset, bytes));
  bytes.resize(got);
  return bytes;
}

// Only the blocks that differ are saved. All are written, since an equal block may be one that an earlier try
// wrote and failed to sync.
Status DirectoryEditor::write(const std::string& path, int64_t offset, std::string_view bytes) {
  TRY(note(path));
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
      [path, offset, bytes = std::string(bytes)](DirectoryEditor& editor) -> Status {
        return TRY(editor.file(path, O_WRONLY))->write_at(offset, bytes);
      },
      growth);
}

Status DirectoryEditor::clear(const std::string& path, int64_t offset, int64_t length) {
  TRY(note(path));
  for (int64_t at = offset; at < offset + length; at += read_step) {
    std::string old = TRY(old_bytes(path, at, std::min(read_step, offset + length - at)));
    if (old.empty()) break;
    if (is_all_zeros(old)) continue;
    const int64_t size = std::ssize(old);
    log({StepKind::write, path, at, std::move(old)});
    TRY(queue([path, at, size](DirectoryEditor& editor)
                  -> Status { return punch_hole(*TRY(editor.file(path, O_WRONLY)), at, size); },
              0));
  }
  return {};
}

// Clearing the end first saves it, a batch at a time.
Status DirectoryEditor::resize(const std::string& path, int64_t size) {
  if (!made_.contains(path)) {
    const int64_t old_size = TRY(TRY(file(path, O_RDONLY))->status()).st_size;
    if (old_size == size) return {};
    TRY(clear(path, size, old_size - size));
    // If the file grows again, undoing that leaves zeros where the end had them.
    if (size < old_size) log({StepKind::resize, path, size});
  }
  return queue(
      [path, size](DirectoryEditor& editor) -> Status {
        return TRY(editor.file(path, O_WRONLY))->resize(size);
      },
      0);
}

Status DirectoryEditor::set_attributes(const std::string& path, FileAttributes attributes) {
  TRY(note(path));
  keeps_new_time_.erase(path);
  wanted_[path] = std::move(attributes);
  return {};
}

Status DirectoryEditor::check_room() const {
  if (TRY(writable_bytes(dir_)) >= needed_space_ + least_free_bytes) return {};
  return failure(Code::unavailable, "the disk of {} has no room for the returned changes", dir_);
}

Status DirectoryEditor::park_entries() {
  if (to_park_.empty()) return {};
  for (const auto& [path, name] : to_park_) TRY(make_directories((parked_ / "data" / name).parent_path()));
  // An earlier try may have failed to sync those, and an entry must not go into a folder that can vanish.
  TRY(sync());
  for (const auto& [path, name] : to_park_) {
    TRY(unlock(parent_path_of(path)));
    const Status moved = rename_unsynced(TRY(require(path)).path(), parked_ / "data" / name);
    if (!moved)
      return caused_by(waiting(moved.error().code, "cannot rename {}", dir_ / path), moved.error().cause);
  }
  TRY(sync());
  return context_->fault_point("edit.parked");
}

Status DirectoryEditor::flush() {
  open_file_.reset();
  if (steps_.empty() && changes_.empty()) return {};
  TRY(check_room());
  if (log_.is_empty()) {
    for (const char* folder : {"data", "undo"}) TRY(make_directories(parked_ / folder));
    TRY(sync());
  }
  if (!steps_.empty()) TRY(log_.append(steps_));
  TRY(context_->fault_point("edit.logged"));
  TRY(park_entries());
  for (const Change& change : changes_) TRY(change(*this));
  open_file_.reset();
  steps_.clear();
  vacated_.clear();
  to_park_.clear();
  changes_.clear();
  queued_bytes_ = needed_space_ = 0;
  return context_->fault_point("edit.changed");
}

Status DirectoryEditor::finish() {
  TRY(flush());
  // A directory comes after its entries, since its mode may shut this process out.
  for (auto& [path, attributes] : wanted_ | std::views::reverse) {
    if (keeps_new_time_.contains(path)) attributes.nanoseconds = UTIME_OMIT;
    TRY(apply_attributes(path, attributes));
  }
  return wanted_.empty() ? Status() : sync();
}

// Lets an agent that is not root write to an entry of its own.
Status DirectoryEditor::unlock(const std::string& path) const {
  if (::geteuid() == 0) return {};
  const std::optional<struct stat> status = TRY(status_of(path));
  if (!status || S_ISLNK(status->st_mode) || (status->st_mode & S_IWUSR) != 0) return {};
  if (::chmod(TRY(require(path)).path().c_str(), (status->st_mode & ALLPERMS) | S_IWUSR) == 0) return {};
  return failed("cannot set the mode of", path);
}

// In this order, since a new owner clears the setuid and setgid bits, and xattrs need a writable file.
Status DirectoryEditor::apply_attributes(const std::string& path, const FileAttributes& wanted) const {
  std::optional<struct stat> status = TRY(status_of(path));
  if (!status) return {};
  const Location at = TRY(require(path));
  const int parent = at.parent.get();
  const char* name = at.name.c_str();
  if ((status->st_uid != wanted.uid || status->st_gid != wanted.gid) &&
      ::fchownat(parent, name, static_cast<uid_t>(wanted.uid), static_cast<gid_t>(wanted.gid),
                 AT_SYMLINK_NOFOLLOW) != 0)
    return failed("cannot set the owner of", path);
  if (!S_ISLNK(status->st_mode)) {
    if (read_xattrs(at.path()) != wanted.xattrs) {
      TRY(unlock(path));
      if (const auto replaced = replace_xattrs(at.path(), wanted.xattrs); !replaced)
        return os_error(replaced.error(), "cannot set the extended attributes of", (dir_ / path).native());
    }
    status = TRY(status_of(path));
    if (status && (status->st_mode & ALLPERMS) != wanted.mode &&
        ::fchmodat(parent, name, static_cast<mode_t>(wanted.mode), AT_SYMLINK_NOFOLLOW) != 0)
      return failed("cannot set the mode of", path);
  }
  if (!status || wanted.nanoseconds == UTIME_OMIT ||
      (status->st_mtim.tv_sec == wanted.seconds && status->st_mtim.tv_nsec == wanted.nanoseconds))
    return {};
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {wanted.seconds, wanted.nanoseconds}}};
  // As in the archive, nothing depends on a directory's time.
  if (::utimensat(parent, name, times.data(), AT_SYMLINK_NOFOLLOW) == 0 || S_ISDIR(status->st_mode))
    return {};
  return failed("cannot set the time of", path);
}

Status DirectoryEditor::sync() const {
  return TRY(File::open(dir_, O_RDONLY | O_DIRECTORY)).sync_file_system();
}

// Has `keeper` park or save what the step would destroy.
Status DirectoryEditor::preserve(const UndoStep& step, DirectoryEditor& keeper) const {
  const std::optional<struct stat> status = TRY(status_of(step.path));
  if (!status) return {};
  if (step.kind == StepKind::remove ||
      (step.kind == StepKind::move_back && TRY(is_present(parked_ / "data" / step.bytes))))
    return keeper.vacate(step.path);
  if (!S_ISREG(status->st_mode)) return {};
  if (step.kind == StepKind::write) return keeper.write(step.path, step.number, step.bytes);
  return step.kind == StepKind::resize ? keeper.clear(step.path, step.number, status->st_size - step.number)
                                       : Status();
}

// Each step may be taken again, and its change may never have been made.
Status DirectoryEditor::take_back(const UndoStep& step) {
  const std::optional<Location> at = TRY(locate(step.path));
  if (!at) return {};
  if (step.kind == StepKind::attributes) return apply_attributes(step.path, step.attributes);
  const std::optional<struct stat> status = TRY(status_of(step.path));
  if (step.kind == StepKind::write || step.kind == StepKind::resize) {
    if (!status || !S_ISREG(status->st_mode)) return {};
    const File* opened = TRY(file(step.path, O_WRONLY));
    return step.kind == StepKind::write ? opened->write_at(step.number, step.bytes)
                                        : opened->resize(step.number);
  }
  open_file_.reset();
  const Path parked = parked_ / "data" / step.bytes;
  if (step.kind == StepKind::move_back && !TRY(is_present(parked))) return {};
  TRY(unlock(parent_path_of(step.path)));
  if (status) TRY(remove_durably(dir_ / step.path));
  return step.kind == StepKind::move_back ? rename_durably(parked, dir_ / step.path) : Status();
}

Status DirectoryEditor::undo(Context& context, const Path& dir, const Path& parked, const Path& keep) {
  DirectoryEditor editor = TRY(open(context, dir, parked));
  while (!editor.log_.is_empty()) {
    const std::vector<UndoStep> batch = TRY(editor.log_.last());
    if (!keep.empty()) {
      DirectoryEditor keeper = TRY(open(context, dir, keep));
      for (const UndoStep& step : batch | std::views::reverse) TRY(editor.preserve(step, keeper));
      TRY(keeper.finish());
    }
    for (const UndoStep& step : batch | std::views::reverse) {
      TRY(context.carry_on());
      TRY(editor.take_back(step));
    }
    editor.open_file_.reset();
    TRY(editor.sync());
    TRY(context.fault_point("edit.undone"));
    TRY(editor.log_.remove_last());
  }
  // Only empty folders go. An entry that could not be moved back stays parked.
  return remove_empty_folders(parked);
}

}  // namespace rehome
