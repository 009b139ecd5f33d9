#include "plugins/data/replica/locked_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "plugins/data/replica/journal.h"
#include "plugins/data/replica/paused_copy.h"
#include "plugins/data/replica/stillness.h"
#include "plugins/lib/files/priority.h"
#include "plugins/lib/sqlite/sqlite_database.h"

namespace rehome::replica {
namespace {

constexpr Duration patience_with_a_writer = 2s;
constexpr int most_tries_without_lock = 3;
constexpr Duration patience_with_a_small_database = 200ms;
constexpr int64_t piece = int64_t{1} << 20U;

std::optional<SharedLock> join_readers(const File& file) {
  for (const Deadline patience(patience_with_a_writer); !patience.passed();
       std::this_thread::sleep_for(200us)) {
    const std::optional<SharedLock> gate = SharedLock::try_take(file, database_lock::pending);
    if (!gate) continue;
    if (std::optional<SharedLock> lock = SharedLock::try_take(file, database_lock::shared)) return lock;
  }
  return std::nullopt;
}

Status write_image(const Context& context, const Image& image, const File& copy) {
  std::string bytes;
  for (int64_t offset = 0; offset < image.size(); offset += piece) {
    TRY(context.carry_on());
    bytes.resize(static_cast<size_t>(std::min(piece, image.size() - offset)));
    TRY(image.read(offset, bytes));
    TRY(copy.write_at(offset, bytes));
  }
  return copy.resize(image.size());
}

// It reads nothing from the database file, where a checkpoint may have put later pages by now.
Status apply_log(const Context& context, const Image& image, const File& copy) {
  TRY(copy.resize(image.size()));
  for (const Extent extent : image.logged_blocks().extents(image.size())) {
    TRY(context.carry_on());
    std::string bytes = TRY(read_part(copy, extent.offset, static_cast<size_t>(extent.size)));
    TRY(image.overlay_log(extent.offset, bytes));
    TRY(copy.write_at(extent.offset, bytes));
  }
  return {};
}

Result<std::optional<int64_t>> salts_of_log(const Place& place) {
  const std::optional<File> log = TRY(place.open(wal_suffix));
  const std::optional<LogCursor> cursor = log ? TRY(LogCursor::begin(*log)) : std::nullopt;
  return cursor ? std::optional(cursor->salts()) : std::nullopt;
}

// Needs no lock. Until the log restarts, checkpoints write only pages that the
// log still has. So the file, however torn, is at a commit under the log as it is afterwards.
Result<bool> copy_between_restarts(const Context& context, const Place& place, const File& copy) {
  const std::optional<int64_t> salts = TRY(salts_of_log(place));
  if (!salts) return false;
  const std::optional<Image> file_alone = TRY(Image::open(context, place, LogPosition()));
  if (!file_alone) return false;
  TRY(write_image(context, *file_alone, copy));
  Result<std::optional<Image>> opened = Image::open(context, place);
  if (failed_with(opened, Code::conflict)) return false;
  const std::optional<Image> image = TRY(std::move(opened));
  if (!image) return false;
  TRY(apply_log(context, *image, copy));
  return TRY(salts_of_log(place)) == salts;
}

// Needs no lock. The file has every commit while there is no log, and a second read shows that the copy is of
// that moment.
Result<bool> copy_between_connections(const Context& context, const Place& place, const File& copy) {
  if (TRY(place.regular_file(wal_suffix))) return false;
  const std::optional<Image> image = TRY(Image::open(context, place, LogPosition()));
  if (!image) return false;
  TRY(write_image(context, *image, copy));
  if (TRY(place.regular_file(wal_suffix)) || TRY(image->file().status()).st_size != image->size())
    return false;
  for (int64_t offset = 0; offset < image->size(); offset += piece) {
    TRY(context.carry_on());
    if (TRY(read_part(image->file(), offset, piece)) != TRY(read_part(copy, offset, piece))) return false;
  }
  return true;
}

// The shared lock makes a closing connection leave its log behind. Under the checksum VFS, the next
// connection's recovery would drop the commits in it.
Result<bool> copy_without_lock(const Context& context, const Place& place, const File& copy, Duration limit) {
  for (const Deadline patience(limit); !patience.passed() && TRY(place.regular_file(""));
       std::this_thread::sleep_for(1ms)) {
    if (TRY(copy_between_connections(context, place, copy))) return true;
    const std::optional<Freeze> freeze = TRY(Freeze::take(place));
    if (TRY(copy_between_restarts(context, place, copy))) return true;
  }
  return false;
}

// The lock does not hold a WAL database's checkpoints back. A freeze does; and without an index to freeze, a
// file that has stayed as it was has had none.
Result<bool> copy_under_lock(const Context& context, const Place& place, const std::vector<Path>& databases,
                             const File& copy) {
  const std::optional<File> file = TRY(place.open());
  if (!file) return false;
  const std::optional<SharedLock> lock = join_readers(*file);
  if (!lock) return false;
  const bool has_writer = held_by_others(*file, database_lock::reserved) != Held::no;
  if (!has_writer && TRY(has_hot_journal(place, databases))) return false;

  const std::optional<Freeze> freeze = TRY(Freeze::take(place));
  const FileStamp before = stamp_of(TRY(file->status()));
  for (const Deadline patience(3s); !freeze && !is_settled(before, Time::now());) {
    if (patience.passed()) return false;
    std::this_thread::sleep_for(5ms);
  }
  const std::optional<Image> image = TRY(Image::open(context, place));
  if (!image) return false;
  TRY(write_image(context, *image, copy));
  return TRY(place.stamp())[0] == before;
}

Result<bool> copy_with_log(const Context& context, const Place& place, const File& file,
                           const std::vector<Path>& databases, const File& copy) {
  if (TRY(DatabaseHead::read(file)).has_page_checksums)
    return copy_without_lock(context, place, copy, patience_with_a_writer);
  if (TRY(file.status()).st_size <= piece &&
      TRY(copy_without_lock(context, place, copy, patience_with_a_small_database)))
    return true;
  for (int tries = 0; tries < most_tries_without_lock; ++tries) {
    if (held_by_others(file, database_lock::shared) != Held::exclusively) break;
    if (TRY(copy_between_restarts(context, place, copy))) return true;
  }
  return copy_under_lock(context, place, databases, copy);
}

// The header of an encrypted database does not tell its mode, so there only a log that exists counts.
Result<bool> is_known_to_have_log(const Place& place, const File& file) {
  if (TRY(DatabaseHead::read(file)).is_opaque) return TRY(place.regular_file(wal_suffix)).has_value();
  return may_be_in_wal_mode(file);
}

Result<bool> copy_at_a_commit(const Context& context, const Place& place, Scratch& scratch,
                              const File& copy) {
  const std::optional<File> file = TRY(place.open());
  if (!file) return false;
  const std::optional<struct stat> log = TRY(place.regular_file(wal_suffix));
  TRY(scratch.reserve.admit(TRY(file->status()).st_size + (log ? log->st_size : 0)));
  if (!TRY(is_known_to_have_log(place, *file))) {
    if (TRY(copy_with_pause(context, place, scratch, copy))) return true;
    if (!TRY(is_known_to_have_log(place, *file))) return false;
  }
  return in_background([&] { return copy_with_log(context, place, *file, scratch.databases, copy); });
}

}  // namespace

Result<std::optional<Image>> locked_copy(const Context& context, const Place& place, Scratch& scratch) {
  const Path name = scratch.folder / "locked-copy";
  const File copy = TRY(File::open(name, O_RDWR | O_CREAT | O_TRUNC));
  const auto make = [&]() -> Result<std::optional<Image>> {
    if (!TRY(copy_at_a_commit(context, place, scratch, copy))) return std::nullopt;
    return Image::open(context, TRY(Place::of(name)));
  };
  Result<std::optional<Image>> image = make();
  ::unlink(name.c_str());
  ::unlink(text("{}{}", name, journal_suffix).c_str());
  // The caller would take that code for a full store.
  if (failed_with(image, Code::forbidden)) image.error().code = Code::unavailable;
  return image;
}

}  // namespace rehome::replica
