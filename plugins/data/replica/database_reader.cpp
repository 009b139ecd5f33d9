#include "plugins/data/replica/database_reader.h"

#include "plugins/data/replica/journal.h"
#include "plugins/lib/sqlite/sqlite_database.h"

namespace rehome::replica {
namespace {

// A freeze lasts while blocks are copied to memory, never while they are hashed or sent.
constexpr int64_t most_frozen_bytes = int64_t{64} << 20U;
constexpr Duration longest_freeze = 1s;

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

Result<bool> may_be_half_written(const Place& place, const std::vector<Path>& databases) {
  const std::optional<File> file = TRY(place.open());
  if (!file || TRY(has_hot_journal(place, databases))) return true;
  if (held_by_others(*file, database_lock::shared) != Held::exclusively) return false;
  // Without a WAL, the journal may be in the writer's memory.
  return !TRY(may_be_in_wal_mode(*file)) || !TRY(place.regular_file(wal_suffix));
}

// The stamp of a database that no transaction has half written, and whose next change will show in the stamp.
// Nothing for any other.
std::optional<Stamp> stamp_at_rest(const Place& place, const std::vector<Path>& databases) {
  const Time now = Time::now();
  const Result<Stamp> stamp = place.stamp();
  if (!stamp || !is_settled((*stamp)[0], now) || !is_settled((*stamp)[1], now)) return std::nullopt;
  if (may_be_half_written(place, databases).value_or(true)) return std::nullopt;
  return *stamp;
}

Result<bool> is_opaque(const Place& place) {
  const std::optional<File> file = TRY(place.open());
  return file && TRY(DatabaseHead::read(*file)).is_opaque;
}

}  // namespace

std::optional<BlockSet> Reading::changed_blocks() const {
  return following_ && base_ ? following_->changed_since(path_, base_->digest) : std::nullopt;
}

void Reading::plan(BlockSet blocks) {
  if (image_->size() != base_->size) blocks.add_from(std::min(image_->size(), base_->size));
  extents_ = blocks.extents(image_->size());
}

Result<bool> Reading::open_stopped() {
  if (changed_blocks()) position_ = following_->look(context_, path_, false);
  image_ = TRY(Image::open(context_, place_));
  std::optional<BlockSet> blocks = changed_blocks();
  if (!image_ || !position_ || !blocks) return image_.has_value();

  // The follower goes by the index, and the image by the log, as SQLite's recovery will. The log has more if
  // a writer died before it told the index, or before it wrote over a restarted log; and less if damaged.
  const LogPosition logged = image_->log_end();
  if (position_->frames > 0 && (logged.salts != position_->salts || logged.frames < position_->frames)) {
    return true;
  }
  if (logged != *position_) blocks->add(image_->logged_blocks());
  plan(std::move(*blocks));
  return true;
}

Result<bool> Reading::open_running(const std::vector<Path>& databases) {
  at_rest_ = stamp_at_rest(place_, databases);
  std::optional<Freeze> freeze = changed_blocks() ? TRY(Freeze::take(place_)) : std::nullopt;
  const Deadline thaw(longest_freeze);
  if (following_) position_ = following_->look(context_, path_, true);
  std::optional<BlockSet> blocks = changed_blocks();
  if (!blocks) freeze.reset();
  if (position_) following_->begin_image(path_, base_ ? std::optional(base_->digest) : std::nullopt);
  Result<std::optional<Image>> image = Image::open(context_, place_, position_);
  if (!position_ && failed_with(image, Code::conflict) && TRY(is_opaque(place_))) {
    // The log cannot be verified yet, but the app may close it when it stops. Until then, send the file
    // alone.
    at_rest_.reset();
    image = Image::open(context_, place_, LogPosition());
  }
  image_ = TRY(std::move(image));
  if (!image_ || !blocks) return image_.has_value();
  plan(std::move(*blocks));
  if (freeze && bytes_in(*extents_) <= most_frozen_bytes) TRY(copy_frozen(thaw));
  return true;
}

Result<bool> Reading::open_locked(Scratch& scratch) {
  image_ = TRY(locked_copy(context_, place_, scratch));
  frozen_throughout_ = image_.has_value();
  return image_ ? true : open_running(scratch.databases);
}

Status Reading::copy_frozen(Deadline thaw) {
  for (const Extent extent : *extents_) {
    if (thaw.passed()) return {};
    copied_.push_back(TRY(read_extent(*image_, extent)));
  }
  // The log has been read, so a restart from now on spoils nothing.
  const bool still = following_->stayed_still(context_, path_, *position_);
  frozen_throughout_ = still && image_->log_end() == *position_;
  return {};
}

Status Reading::read(Scanner& scanner, const Scanner::Use& use) {
  // A scan has several cores.
  const bool scan_is_faster =
      extents_ && bytes_in(*extents_) > std::max(most_frozen_bytes, image_->size() / 2);
  if (!extents_ || scan_is_faster) {
    TRY(scanner.scan(*image_, use));
    return {};
  }
  for (size_t i = 0; i < extents_->size(); ++i) {
    Chunk chunk = i < copied_.size() ? std::move(copied_[i]) : TRY(read_extent(*image_, (*extents_)[i]));
    TRY(scanner.pass_on(std::move(chunk), use));
  }
  return {};
}

Result<bool> Reading::finish_running(const Digest& digest) {
  if (position_) following_->look(context_, path_, false);
  const bool followed = position_ && following_->finish_image(path_, digest);
  if (extents_ && !followed) return false;
  return frozen_throughout_ || (at_rest_ && TRY(place_.stamp()) == *at_rest_);
}

}  // namespace rehome::replica
