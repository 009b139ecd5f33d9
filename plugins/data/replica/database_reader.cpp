#include "plugins/data/replica/database_reader.h"

#include "plugins/data/replica/journal.h"
#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome::replica {
namespace {

// Checkpoints are blocked only while blocks are copied to memory, never while they are hashed or sent.
constexpr int64_t most_bytes_while_blocking = int64_t{64} << 20U;
constexpr Duration longest_blocking = 1s;

int64_t bytes_in(const std::vector<Extent>& extents) {
  int64_t bytes = 0;
  for (const Extent& extent : extents) bytes += extent.size;
  return bytes;
}

Result<Chunk> read_extent(const Image& image, Extent extent) {
  Chunk chunk{extent.offset, std::string(static_cast<size_t>(extent.size), '\0')};
  TRY(image.read(extent.offset, chunk.bytes));
  return chunk;
}

Result<bool> may_be_half_written(const DatabaseLocation& location, const std::vector<Path>& databases) {
  const std::optional<File> file = TRY(location.open());
  if (!file || TRY(has_hot_journal(location, databases))) return true;
  if (held_by_others(*file, database_lock::shared) != Held::exclusively) return false;
  // Without a WAL, the journal may be in the writer's memory.
  return !TRY(may_be_in_wal_mode(*file)) || !TRY(location.regular_file(wal_suffix));
}

// Returns the database's stamp if no transaction is half written and the next change is sure to alter the
// stamp. If the stamp is the same after a read, the read was as of one commit.
std::optional<DatabaseStamp> stamp_if_idle(const DatabaseLocation& location,
                                           const std::vector<Path>& databases) {
  const Time now = Time::now();
  const Result<DatabaseStamp> stamp = location.stamp();
  if (!stamp || !is_settled((*stamp)[0], now) || !is_settled((*stamp)[1], now)) return std::nullopt;
  if (may_be_half_written(location, databases).value_or(true)) return std::nullopt;
  return *stamp;
}

Result<bool> is_opaque(const DatabaseLocation& location) {
  const std::optional<File> file = TRY(location.open());
  return file && TRY(DatabaseHead::read(*file)).is_opaque;
}

}  // namespace

std::optional<BlockSet> DatabaseReader::changed_blocks() const {
  return tracker_ && base_ ? tracker_->changed_since(path_, base_->digest) : std::nullopt;
}

void DatabaseReader::plan(BlockSet blocks) {
  if (image_->size() != base_->size) blocks.add_from(std::min(image_->size(), base_->size));
  extents_ = blocks.extents(image_->size());
}

Result<bool> DatabaseReader::open_stopped() {
  if (changed_blocks()) position_ = tracker_->refresh(context_, path_, false);
  image_ = TRY(Image::open(context_, location_));
  std::optional<BlockSet> blocks = changed_blocks();
  if (!image_ || !position_ || !blocks) return image_.has_value();

  // The follower trusts the -shm index, while the image trusts the WAL, as SQLite's recovery will. The WAL
  // has more commits if a writer died before it updated the index, or before it overwrote a restarted WAL. It
  // has fewer if it is damaged, and then every block is read.
  const WalPosition logged = image_->log_end();
  if (position_->frames > 0 && (logged.salts != position_->salts || logged.frames < position_->frames)) {
    return true;
  }
  if (logged != *position_) blocks->add(image_->logged_blocks());
  plan(std::move(*blocks));
  return true;
}

Result<bool> DatabaseReader::open_running(const std::vector<Path>& databases) {
  idle_stamp_ = stamp_if_idle(location_, databases);
  std::optional<CheckpointBlocker> blocker =
      changed_blocks() ? TRY(CheckpointBlocker::take(location_)) : std::nullopt;
  const Deadline unblock_at(longest_blocking);
  if (tracker_) position_ = tracker_->refresh(context_, path_, true);
  std::optional<BlockSet> blocks = changed_blocks();
  if (!blocks) blocker.reset();
  if (position_) tracker_->begin_image(path_, base_ ? std::optional(base_->digest) : std::nullopt);
  Result<std::optional<Image>> image = Image::open(context_, location_, position_);
  if (!position_ && failed_with(image, Code::conflict) && TRY(is_opaque(location_))) {
    // The WAL cannot be verified yet, but the app may checkpoint and delete it when it stops. Until then,
    // send the database file alone.
    idle_stamp_.reset();
    image = Image::open(context_, location_, WalPosition());
  }
  image_ = TRY(std::move(image));
  if (!image_ || !blocks) return image_.has_value();
  plan(std::move(*blocks));
  if (blocker && bytes_in(*extents_) <= most_bytes_while_blocking) TRY(copy_while_blocking(unblock_at));
  return true;
}

Result<bool> DatabaseReader::open_scratch_copy(ScratchSpace& scratch) {
  image_ = TRY(scratch_copy(context_, location_, scratch));
  is_at_one_commit_ = image_.has_value();
  return image_ ? true : open_running(scratch.databases);
}

Status DatabaseReader::copy_while_blocking(Deadline unblock_at) {
  for (const Extent extent : *extents_) {
    if (unblock_at.passed()) return {};
    copied_.push_back(TRY(read_extent(*image_, extent)));
  }
  // The WAL has been read, so it does no harm if it restarts from now on.
  const bool still = tracker_->finish_reading(context_, path_, *position_);
  is_at_one_commit_ = still && image_->log_end() == *position_;
  return {};
}

Status DatabaseReader::read(ImageScanner& scanner, const ImageScanner::Use& use) {
  // A full scan uses several cores, so it is faster than reading most of the image extent by extent.
  const bool scan_is_faster =
      extents_ && bytes_in(*extents_) > std::max(most_bytes_while_blocking, image_->size() / 2);
  if (!extents_ || scan_is_faster) {
    TRY(scanner.scan(*image_, use));
    return {};
  }
  for (size_t i = 0; i < extents_->size(); ++i) {
    Chunk chunk = i < copied_.size() ? std::move(copied_[i]) : TRY(read_extent(*image_, (*extents_)[i]));
    TRY(scanner.hash_chunk(std::move(chunk), use));
  }
  return {};
}

Result<bool> DatabaseReader::finish_running(const Digest& digest) {
  if (position_) tracker_->refresh(context_, path_, false);
  const bool followed = position_ && tracker_->finish_image(path_, digest);
  if (extents_ && !followed) return false;
  return is_at_one_commit_ || (idle_stamp_ && TRY(location_.stamp()) == *idle_stamp_);
}

}  // namespace rehome::replica
