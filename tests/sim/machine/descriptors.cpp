#include "tests/sim/machine/descriptors.h"

#include <algorithm>

#include "tests/sim/machine/scheduler.h"

namespace rehome::sim {
namespace {

bool overlap(const RangeLock& a, const RangeLock& b) { return a.start < b.end && b.start < a.end; }

}  // namespace

std::optional<RangeLock> lock_in_the_way(const Inode& inode, const RangeLock& wanted) {
  for (const RangeLock& held : inode.locks) {
    if (held.owner != wanted.owner && overlap(held, wanted) && (held.is_exclusive || wanted.is_exclusive))
      return held;
  }
  return std::nullopt;
}

void unlock(Inode& inode, const RangeLock& range) {
  if (inode.locks.empty()) return;
  for (const RangeLock& held : std::exchange(inode.locks, {})) {
    if (held.owner != range.owner || !overlap(held, range)) {
      inode.locks.push_back(held);
      continue;
    }
    if (held.start < range.start)
      inode.locks.push_back({held.owner, held.start, range.start, held.is_exclusive});
    if (range.end < held.end) inode.locks.push_back({held.owner, range.end, held.end, held.is_exclusive});
  }
  scheduler().wake(&inode.locks);
}

int Descriptors::add(std::shared_ptr<OpenFile> file) {
  auto free = std::ranges::find(files_, nullptr);
  if (free == files_.end()) free = files_.emplace(free);
  *free = std::move(file);
  return first + static_cast<int>(free - files_.begin());
}

std::shared_ptr<OpenFile> Descriptors::find(int number) const {
  const auto index = static_cast<size_t>(number - first);
  return index < files_.size() ? files_[index] : nullptr;
}

void Descriptors::close(int number) {
  const std::shared_ptr<OpenFile> file =
      std::exchange(files_.at(static_cast<size_t>(number - first)), nullptr);
  if (!file) return;
  unlock(*file->inode, {this, INT64_MIN, INT64_MAX});
  if (std::ranges::count(files_, file) == 0) unlock(*file->inode, {file.get(), INT64_MIN, INT64_MAX});
}

void Descriptors::close_all() {
  for (size_t index = 0; index < files_.size(); ++index) close(first + static_cast<int>(index));
}

}  // namespace rehome::sim
