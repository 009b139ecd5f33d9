#include "plugins/replica/locked_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "plugins/replica/journal.h"
#include "plugins/replica/stillness.h"

namespace rehome::replica {
namespace {

constexpr Duration patience_with_a_writer = 2s;
constexpr int most_tries_without_lock = 3;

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
  constexpr int64_t piece = int64_t{1} << 20U;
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

// For a WAL database that its app keeps locked. Until the log restarts, checkpoints write only pages that the
// log still has. So the file, however torn, is at a commit under the log as it is afterwards.
Result<bool> copy_between_restarts(const Context& context, const Place& place, const File& copy) {
  const std::optional<int64_t> salts = TRY(salts_of_log(place));
  if (!salts) return false;
  const std::optional<Image> file_alone = TRY(Image::open(context, place, LogPosition()));
  if (!file_alone) return false;
  TRY(write_image(context, *file_alone, copy));
  const std::optional<Image> image = TRY(Image::open(context, place));
  if (!image) return false;
  TRY(apply_log(context, *image, copy));
  return TRY(salts_of_log(place)) == salts;
}

// The lock does not hold a WAL database's checkpoints back. A freeze does; and without an index to freeze, a
// file that has stayed as it was has had none.
Result<bool> copy_under_lock(const Context& context, const Place& place, const std::vector<Path>& databases,
                             const File& copy) {
  const std::optional<File> file = TRY(place.open());
  if (!file) return false;
  for (int tries = 0; tries < most_tries_without_lock; ++tries) {
    if (held_by_others(*file, database_lock::shared) != Held::exclusively) break;
    if (TRY(copy_between_restarts(context, place, copy))) return true;
  }
  const std::optional<SharedLock> lock = join_readers(*file);
  if (!lock) return false;
  const bool has_writer = held_by_others(*file, database_lock::reserved) != Held::no;
  if (!has_writer && TRY(has_hot_journal(place, databases))) return false;

  const bool has_log = TRY(may_be_in_wal_mode(*file));
  const std::optional<Freeze> freeze = has_log ? TRY(Freeze::take(place)) : std::nullopt;
  const FileStamp before = stamp_of(TRY(file->status()));
  for (const Deadline patience(3s); has_log && !freeze && !is_settled(before, Time::now());) {
    if (patience.passed()) return false;
    std::this_thread::sleep_for(5ms);
  }
  const std::optional<Image> image = TRY(Image::open(context, place));
  if (!image) return false;
  TRY(write_image(context, *image, copy));
  return TRY(place.stamp())[0] == before;
}

}  // namespace

Result<std::optional<Image>> locked_copy(const Context& context, const Place& place,
                                         const std::vector<Path>& databases, const Path& scratch) {
  const Path name = scratch / "locked-copy";
  const File copy = TRY(File::open(name, O_RDWR | O_CREAT | O_TRUNC));
  const auto make = [&]() -> Result<std::optional<Image>> {
    if (!TRY(copy_under_lock(context, place, databases, copy))) return std::nullopt;
    return Image::open(context, TRY(Place::of(name)));
  };
  Result<std::optional<Image>> image = make();
  ::unlink(name.c_str());
  return image;
}

}  // namespace rehome::replica
