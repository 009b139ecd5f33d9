// copy_at_a_commit() chooses the method: PausedCopy for a database with a rollback journal, and
// copy_with_log() for one with a WAL. Each method returns true if the copy is as of one commit.
#include "plugins/data/replica/scratch_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "plugins/data/replica/app_pause.h"
#include "plugins/data/replica/journal.h"
#include "plugins/data/replica/wal/locks.h"
#include "plugins/lib/files/worker_threads.h"
#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome::replica {
namespace {

constexpr int64_t compared_at_once = int64_t{256} << 10U;
constexpr size_t written_at_once = 4096;
constexpr int64_t least_share_of_a_thread = int64_t{16} << 20U;
constexpr int64_t most_threads = 4;
// A small database is likely to stay unchanged for the duration of one read, and then needs no pause.
constexpr Duration time_without_pause = 50ms;
constexpr Duration wait_for_a_commit = 20ms;
constexpr int most_pauses = 30;
// A pause that catches the writer at a bad moment ends at once. This limits the longer ones, which compare
// the whole file.
constexpr int most_passes_in_pauses = 3;

// The state of a database's files and locks. It is equal before and after a read only if no transaction began
// to write, or ended, in between.
struct Activity {
  DatabaseStamp stamp;
  std::string header;  // It has the change counter.
  FileStamp journal;
  bool is_writing = false;
  bool has_log = false;
  bool operator==(const Activity&) const = default;
};

bool is_being_written(const File& file) {
  return held_by_others(file, database_lock::shared) == Held::exclusively;
}

// Copies a busy database that has a rollback journal. Any lock on it could give the app "database is locked",
// so none is taken. The copy is made while the app writes, and corrected while the app is paused.
class PausedCopy {
 public:
  PausedCopy(const Context& context, const DatabaseLocation& location, const File& file,
             ScratchSpace& scratch, const File& copy)
      : context_(context), location_(location), file_(file), scratch_(scratch), copy_(copy) {}

  Result<bool> make() {
    if (TRY(in_background([this] { return try_without_pause(); }))) return true;
    for (int pauses = 0; pauses < most_pauses && passes_in_pauses_ < most_passes_in_pauses; ++pauses) {
      TRY(context_.check_not_cancelled());
      if (!TRY(location_.regular_file("")) || TRY(location_.regular_file(wal_suffix))) return false;
      const std::vector<ProcessId> writers = TRY(find_writers(scratch_.app, file_));
      if (writers.empty()) return in_background([this] { return try_without_pause(); });
      const std::unique_ptr<AppPause> pause = TRY(AppPause::prepare(writers));
      await_commit();
      const bool is_complete = TRY(pause->begin()) && TRY(complete_in_pause());
      scratch_.paused += pause->end();
      if (!is_complete) continue;
      if (has_journal_) TRY(roll_back_copy(context_, TRY(DatabaseLocation::of(copy_.path()))));
      return true;
    }
    return false;
  }

 private:
  Result<Activity> activity() const {
    constexpr size_t header_size = 100;
    Activity seen{TRY(location_.stamp()), TRY(read_part(file_, 0, header_size))};
    seen.is_writing = is_being_written(file_);
    seen.has_log = TRY(location_.regular_file(wal_suffix)).has_value();
    if (seen.is_writing) seen.journal = stamp_of(TRY(location_.regular_file(journal_suffix)));
    return seen;
  }

  // If there is no writer, a hot journal is left over from a crash.
  Result<bool> is_at_a_commit(const Activity& seen) const {
    return !seen.is_writing && !seen.has_log && !TRY(has_hot_journal(location_, scratch_.databases));
  }

  // Makes a range of the copy equal to the file. Returns true if it differed.
  Result<bool> correct_range(int64_t begin, int64_t end, const Deadline& deadline) const {
    std::string theirs(compared_at_once, '\0');
    std::string ours(compared_at_once, '\0');
    bool differed = false;
    for (int64_t offset = begin; offset < end && !deadline.passed(); offset += compared_at_once) {
      TRY(context_.check_not_cancelled());
      const auto wanted = static_cast<size_t>(std::min(compared_at_once, end - offset));
      const std::string_view read(theirs.data(), TRY(file_.read_at(offset, {theirs.data(), wanted})));
      const std::string_view kept(ours.data(), TRY(copy_.read_at(offset, {ours.data(), wanted})));
      if (read == kept) continue;
      differed = true;
      const size_t step = kept.size() < read.size() ? read.size() : written_at_once;
      for (size_t at = 0; at < read.size(); at += step) {
        if (read.substr(at, step) != kept.substr(at, step))
          TRY(copy_.write_at(offset + static_cast<int64_t>(at), read.substr(at, step)));
      }
    }
    return differed;
  }

  // Corrects the whole copy, on up to `threads` threads. The result is incomplete if the deadline has passed.
  Result<bool> correct(int64_t threads = 1, const Deadline& deadline = Deadline(Duration::max())) const {
    const int64_t size = TRY(file_.status()).st_size;
    const int64_t had = TRY(copy_.status()).st_size;
    TRY(scratch_.reserve.admit(std::max<int64_t>(0, size - had)));
    if (size < had) TRY(copy_.resize(size));
    const int64_t share = std::max(least_share_of_a_thread,
                                   size / threads / compared_at_once * compared_at_once + compared_at_once);
    std::vector<std::future<Result<bool>>> others;
    for (int64_t begin = share; begin < size; begin += share) {
      others.push_back(std::async(std::launch::async, [&, begin] {
        return correct_range(begin, std::min(begin + share, size), deadline);
      }));
    }
    bool differed = TRY(correct_range(0, std::min(share, size), deadline)) || size != had;
    for (std::future<Result<bool>>& other : others) differed = TRY(other.get()) || differed;
    return differed;
  }

  Result<bool> try_without_pause() const {
    TRY(correct());
    const Deadline deadline(time_without_pause);
    do {
      const Activity before = TRY(activity());
      if (!TRY(is_at_a_commit(before))) {
        std::this_thread::sleep_for(200us);
      } else if (!TRY(correct()) && TRY(activity()) == before) {
        return true;
      }
    } while (!deadline.passed());
    return false;
  }

  // A writer that is never idle is between two transactions for only microseconds, so this does not sleep.
  void await_commit() const {
    for (const Deadline deadline(wait_for_a_commit); !deadline.passed() && is_being_written(file_);) {
    }
  }

  // A writer that is paused in a transaction leaves the files as a crash would, so its journal is copied too.
  // A writer that could not be paused shows as a change in the Activity.
  Result<bool> complete_in_pause() {
    const Activity before = TRY(activity());
    // Give up if the database was replaced, since the journal belongs to the file that has the name now.
    if (before.stamp[0][0] != stamp_of(TRY(file_.status()))[0]) return false;
    has_journal_ = !TRY(is_at_a_commit(before));
    if (has_journal_ && (before.has_log || !TRY(has_journal_that_can_be_copied(location_)))) return false;
    ++passes_in_pauses_;
    const Deadline deadline(longest_pause);
    TRY(correct(std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, most_threads), deadline));
    if (deadline.passed()) passes_in_pauses_ = most_passes_in_pauses;
    if (deadline.passed() || (has_journal_ && !TRY(copy_journal()))) return false;
    return TRY(activity()) == before;
  }

  Result<bool> copy_journal() const {
    const std::optional<File> journal = TRY(location_.open(journal_suffix));
    if (!journal) return false;
    const File copy = TRY(File::open(text("{}{}", copy_.path(), journal_suffix), O_RDWR | O_CREAT | O_TRUNC));
    TRY(PausedCopy(context_, location_, *journal, scratch_, copy).correct());
    return true;
  }

  const Context& context_;
  const DatabaseLocation& location_;
  const File& file_;
  ScratchSpace& scratch_;
  const File& copy_;
  int passes_in_pauses_ = 0;
  bool has_journal_ = false;
};

Result<bool> copy_with_pause(const Context& context, const DatabaseLocation& location, ScratchSpace& scratch,
                             const File& copy) {
  const std::optional<File> file = TRY(location.open());
  if (!file) return false;
  return PausedCopy(context, location, *file, scratch, copy).make();
}

constexpr Duration writer_timeout = 2s;
constexpr int most_tries_without_lock = 3;
constexpr Duration small_database_timeout = 200ms;
constexpr int64_t copy_piece_size = int64_t{1} << 20U;

// Takes the shared lock as a SQLite reader does, by way of the pending lock, so that a waiting writer goes
// first.
std::optional<SharedLock> take_shared_lock(const File& file) {
  for (const Deadline deadline(writer_timeout); !deadline.passed(); std::this_thread::sleep_for(200us)) {
    const std::optional<SharedLock> gate = SharedLock::try_take(file, database_lock::pending);
    if (!gate) continue;
    if (std::optional<SharedLock> lock = SharedLock::try_take(file, database_lock::shared)) return lock;
  }
  return std::nullopt;
}

Status write_image(const Context& context, const Image& image, const File& copy) {
  std::string bytes;
  for (int64_t offset = 0; offset < image.size(); offset += copy_piece_size) {
    TRY(context.check_not_cancelled());
    bytes.resize(static_cast<size_t>(std::min(copy_piece_size, image.size() - offset)));
    TRY(image.read(offset, bytes));
    TRY(copy.write_at(offset, bytes));
  }
  return copy.resize(image.size());
}

// Applies the WAL's pages to the copy. It reads nothing from the database file, where a checkpoint may have
// put later pages by now.
Status apply_log(const Context& context, const Image& image, const File& copy) {
  TRY(copy.resize(image.size()));
  for (const Extent extent : image.logged_blocks().extents(image.size())) {
    TRY(context.check_not_cancelled());
    std::string bytes = TRY(read_part(copy, extent.offset, static_cast<size_t>(extent.size)));
    TRY(image.overlay_log(extent.offset, bytes));
    TRY(copy.write_at(extent.offset, bytes));
  }
  return {};
}

Result<std::optional<int64_t>> salts_of_log(const DatabaseLocation& location) {
  const std::optional<File> log = TRY(location.open(wal_suffix));
  const std::optional<WalCursor> cursor = log ? TRY(WalCursor::begin(*log)) : std::nullopt;
  return cursor ? std::optional(cursor->salts()) : std::nullopt;
}

// Needs no lock. Until the WAL restarts, checkpoints write only pages that the WAL still has. So even a torn
// copy of the file is at a commit once the WAL, read afterwards, is applied to it.
Result<bool> copy_between_restarts(const Context& context, const DatabaseLocation& location,
                                   const File& copy) {
  const std::optional<int64_t> salts = TRY(salts_of_log(location));
  if (!salts) return false;
  const std::optional<Image> file_alone = TRY(Image::open(context, location, WalPosition()));
  if (!file_alone) return false;
  TRY(write_image(context, *file_alone, copy));
  Result<std::optional<Image>> opened = Image::open(context, location);
  if (failed_with(opened, Code::conflict)) return false;
  const std::optional<Image> image = TRY(std::move(opened));
  if (!image) return false;
  TRY(apply_log(context, *image, copy));
  return TRY(salts_of_log(location)) == salts;
}

// Needs no lock. While there is no WAL, the file has every commit. A second read proves that the copy is of
// such a moment.
Result<bool> copy_between_connections(const Context& context, const DatabaseLocation& location,
                                      const File& copy) {
  if (TRY(location.regular_file(wal_suffix))) return false;
  const std::optional<Image> image = TRY(Image::open(context, location, WalPosition()));
  if (!image) return false;
  TRY(write_image(context, *image, copy));
  if (TRY(location.regular_file(wal_suffix)) || TRY(image->file().status()).st_size != image->size())
    return false;
  for (int64_t offset = 0; offset < image->size(); offset += copy_piece_size) {
    TRY(context.check_not_cancelled());
    if (TRY(read_part(image->file(), offset, copy_piece_size)) !=
        TRY(read_part(copy, offset, copy_piece_size)))
      return false;
  }
  return true;
}

// Avoids the shared lock, which makes a closing connection leave its WAL behind. Under the checksum VFS, the
// next connection's recovery would drop the commits in that WAL.
Result<bool> copy_without_lock(const Context& context, const DatabaseLocation& location, const File& copy,
                               Duration limit) {
  for (const Deadline deadline(limit); !deadline.passed() && TRY(location.regular_file(""));
       std::this_thread::sleep_for(1ms)) {
    if (TRY(copy_between_connections(context, location, copy))) return true;
    const std::optional<CheckpointBlocker> blocker = TRY(CheckpointBlocker::take(location));
    if (TRY(copy_between_restarts(context, location, copy))) return true;
  }
  return false;
}

// The shared lock does not stop a WAL database's checkpoints, but a CheckpointBlocker does. If there is no
// index to lock, an unchanged stamp proves that no checkpoint ran.
Result<bool> copy_under_lock(const Context& context, const DatabaseLocation& location,
                             const std::vector<Path>& databases, const File& copy) {
  const std::optional<File> file = TRY(location.open());
  if (!file) return false;
  const std::optional<SharedLock> lock = take_shared_lock(*file);
  if (!lock) return false;
  const bool has_writer = held_by_others(*file, database_lock::reserved) != Held::no;
  if (!has_writer && TRY(has_hot_journal(location, databases))) return false;

  const std::optional<CheckpointBlocker> blocker = TRY(CheckpointBlocker::take(location));
  const FileStamp before = stamp_of(TRY(file->status()));
  for (const Deadline deadline(3s); !blocker && !is_settled(before, Time::now());) {
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(5ms);
  }
  const std::optional<Image> image = TRY(Image::open(context, location));
  if (!image) return false;
  TRY(write_image(context, *image, copy));
  return TRY(location.stamp())[0] == before;
}

Result<bool> copy_with_log(const Context& context, const DatabaseLocation& location, const File& file,
                           const std::vector<Path>& databases, const File& copy) {
  if (TRY(DatabaseHead::read(file)).has_page_checksums)
    return copy_without_lock(context, location, copy, writer_timeout);
  if (TRY(file.status()).st_size <= copy_piece_size &&
      TRY(copy_without_lock(context, location, copy, small_database_timeout)))
    return true;
  for (int tries = 0; tries < most_tries_without_lock; ++tries) {
    if (held_by_others(file, database_lock::shared) != Held::exclusively) break;
    if (TRY(copy_between_restarts(context, location, copy))) return true;
  }
  return copy_under_lock(context, location, databases, copy);
}

// The header of an encrypted database does not show its journal mode, so only an existing WAL counts there.
Result<bool> is_known_to_have_log(const DatabaseLocation& location, const File& file) {
  if (TRY(DatabaseHead::read(file)).is_opaque) return TRY(location.regular_file(wal_suffix)).has_value();
  return may_be_in_wal_mode(file);
}

Result<bool> copy_at_a_commit(const Context& context, const DatabaseLocation& location, ScratchSpace& scratch,
                              const File& copy) {
  const std::optional<File> file = TRY(location.open());
  if (!file) return false;
  const std::optional<struct stat> log = TRY(location.regular_file(wal_suffix));
  TRY(scratch.reserve.admit(TRY(file->status()).st_size + (log ? log->st_size : 0)));
  if (!TRY(is_known_to_have_log(location, *file))) {
    if (TRY(copy_with_pause(context, location, scratch, copy))) return true;
    if (!TRY(is_known_to_have_log(location, *file))) return false;
  }
  return in_background([&] { return copy_with_log(context, location, *file, scratch.databases, copy); });
}

}  // namespace

Result<std::optional<Image>> scratch_copy(const Context& context, const DatabaseLocation& location,
                                          ScratchSpace& scratch) {
  const Path name = scratch.folder / "locked-copy";
  const File copy = TRY(File::open(name, O_RDWR | O_CREAT | O_TRUNC));
  const auto make = [&]() -> Result<std::optional<Image>> {
    if (!TRY(copy_at_a_commit(context, location, scratch, copy))) return std::nullopt;
    return Image::open(context, TRY(DatabaseLocation::of(name)));
  };
  Result<std::optional<Image>> image = make();
  ::unlink(name.c_str());
  ::unlink(text("{}{}", name, journal_suffix).c_str());
  // The caller would take Code::forbidden to mean that the store is full.
  if (failed_with(image, Code::forbidden)) image.error().code = Code::unavailable;
  return image;
}

}  // namespace rehome::replica
