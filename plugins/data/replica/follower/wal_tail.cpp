#include "plugins/data/replica/follower/wal_tail.h"

namespace rehome::replica {

Result<bool> WalTail::advance(const File& log, const WalIndex& index) {
  // The index of every empty WAL starts with salts of zero, so those do not identify a run.
  if (run_ && !count_holds_ && (run_->salts != index.end.salts || run_->salts == 0)) missed_ = true;
  if (!run_) run_ = Run{index.end.salts};
  const bool restarted = run_->salts != index.end.salts;
  if (!TRY(restarted ? cross_restart(log, index) : read_to(log, *run_, index))) return false;
  commits_ = index.commits;
  count_holds_ = true;
  database_size_ = index.database_size;
  return true;
}

void WalTail::end_log() {
  changed_.add(std::exchange(being_read_, {}));
  if (run_) changed_.add(run_->cut_off);
}

std::optional<BlockSet> WalTail::take(bool reading) {
  BlockSet changed = std::exchange(changed_, {});
  if (database_size_ > 0) changed_.add_from(database_size_);
  being_read_ = reading && run_ ? run_->blocks : BlockSet();
  if (std::exchange(missed_, false)) return std::nullopt;
  return changed;
}

Result<bool> WalTail::step(const File& log, Run& run) {
  const std::optional<WalCursor::Frame> frame = TRY(run.cursor->next(log));
  if (!frame) return false;
  const int64_t page_size = run.cursor->page_size();
  const Extent page{(int64_t{frame->page} - 1) * page_size, page_size};
  run.blocks.add(page);
  changed_.add(page);
  if (frame->database_pages == 0) return true;
  // Blocks past the end may be truncated away, and later come back as zeros without any frame for them.
  const int64_t size = frame->database_pages * page_size;
  changed_.add_from(size);
  if (size < run.largest_size) run.cut_off.add_from(size);
  run.largest_size = std::max(run.largest_size, size);
  // Counting too few commits only costs a full comparison, while counting too many could hide a missed one.
  if (!frame->repeats) ++commits_;
  return true;
}

Result<bool> WalTail::read_to(const File& log, Run& run, const WalIndex& index) {
  if (!run.cursor) {
    if (index.end.frames == 0) return true;
    std::optional<WalCursor> cursor = TRY(WalCursor::begin(log));
    if (!cursor || cursor->salts() != run.salts) return false;
    run.cursor = std::move(cursor);
  }
  while (run.cursor->frames() < index.end.frames) {
    if (!TRY(step(log, run))) return false;
  }
  if (run.cursor->frames() == index.end.frames && run.cursor->checksum() == index.checksum) return true;
  // The index no longer lists frames that were read.
  missed_ = true;
  run.cursor.reset();
  return false;
}

Result<bool> WalTail::cross_restart(const File& log, const WalIndex& index) {
  Run before = std::exchange(*run_, Run{index.end.salts});
  changed_.add(std::exchange(being_read_, {}));
  const bool missed_before = std::exchange(missed_, true);
  if (!TRY(read_to(log, *run_, index))) return false;
  // The last frames of the previous run are still in the file, unless the new run has overwritten them.
  bool more = before.cursor && is_next_run(run_->salts, before.salts);
  while (more && static_cast<int32_t>(index.commits - commits_) > 0) more = TRY(step(log, before));
  changed_.add(before.cut_off);
  missed_ = missed_before || commits_ != index.commits;
  return true;
}

}  // namespace rehome::replica
