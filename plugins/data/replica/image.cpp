#include "plugins/data/replica/image.h"

#include <algorithm>

#include "plugins/data/replica/wal_commits.h"

namespace rehome::replica {
namespace {

// SQLite never writes the page at 1 GiB, which holds its lock bytes, to the file or to the WAL.
constexpr int64_t largest_lock_page = 65536;

}  // namespace

Result<std::optional<Image>> Image::open(const Context& context, const DatabaseLocation& location,
                                         const std::optional<WalPosition>& limit) {
  const DatabaseStamp stamp = TRY(location.stamp());
  std::optional<File> file = TRY(location.open());
  if (!file) return std::nullopt;
  Image image(std::move(*file), stamp);
  image.size_ = TRY(image.file_.status()).st_size;
  // SQLite discards the WAL of an empty database file.
  if (image.size_ > 0) TRY(image.add_wal(context, location, limit));
  return image;
}

Status Image::add_wal(const Context& context, const DatabaseLocation& location,
                      const std::optional<WalPosition>& limit) {
  if (!limit) {
    wal_ = TRY(read_commits(context, location, file_));
  } else if (std::optional<File> log = TRY(location.open(wal_suffix))) {
    // The follower has checked these frames against the index.
    wal_ = TRY(WalCommits::read(context, std::move(*log), limit));
  }
  if (!wal_) return {};

  // SQLite's checkpoint makes the same check. Without it, a WAL of a few bytes could claim a size of 256 TiB.
  const int64_t size_now = TRY(file_.status()).st_size;
  if (wal_->database_size() > std::max(size_, size_now) + wal_->committed_bytes() + largest_lock_page) {
    TRY(require_unchanged(location, stamp_));
    return failure(
        Code::corrupt,
        "the WAL of {} does not belong to it; to move both as plain files, leave the database out of "
        "the app's `databases`",
        location.path());
  }
  size_ = wal_->database_size();
  return {};
}

Status Image::read(int64_t offset, std::span<char> bytes) const {
  const size_t got = TRY(file_.read_at(offset, bytes));
  std::ranges::fill(bytes.subspan(got), '\0');
  return overlay_log(offset, bytes);
}

Status Image::overlay_log(int64_t offset, std::span<char> bytes) const {
  return wal_ ? wal_->overlay(offset, bytes) : Status();
}

}  // namespace rehome::replica
