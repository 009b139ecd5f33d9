#include "plugins/data/archive/outline.h"

namespace rehome::archiving {

uint64_t fingerprint_of(const struct stat& status) {
  const std::array<int64_t, 7> parts{static_cast<int64_t>(status.st_dev),
                                     static_cast<int64_t>(status.st_ino),
                                     status.st_size,
                                     status.st_mtim.tv_sec,
                                     status.st_mtim.tv_nsec,
                                     status.st_ctim.tv_sec,
                                     status.st_ctim.tv_nsec};
  static_assert(sizeof(size_t) == sizeof(uint64_t), "a shorter hash could miss a change");
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(parts.data()), sizeof parts}) | 1U;
}

void Outline::open(std::string_view name, uint64_t fingerprint, int64_t offset) {
  constexpr size_t max_name_bytes = 32 * max_nodes;
  is_too_large_ = is_too_large_ || nodes_.size() == max_nodes || names_.size() > max_name_bytes;
  if (is_too_large_) {
    nodes_.clear();
    return;
  }
  open_.push_back(nodes_.size());
  nodes_.push_back({static_cast<uint32_t>(names_.size()), 0, fingerprint, offset});
  names_.append(name).push_back('\0');
}

void Outline::close(const Digest& digest) {
  if (is_too_large_) return;
  Node& node = nodes_[open_.back()];
  open_.pop_back();
  node.end = static_cast<uint32_t>(nodes_.size());
  node.digest = digest;
  if (!open_.empty()) add_bytes(node.bytes);
}

void Outline::add_bytes(int64_t bytes) {
  if (!is_too_large_) nodes_[open_.back()].bytes += bytes;
}

void Outline::distrust(size_t depth) {
  if (!is_too_large_ && depth < open_.size()) nodes_[open_[depth]].fingerprint = 0;
}

Result<bool> Outline::finish(const LedgerDraft& ledger) {
  lines_end_ = ledger.size();
  ledger_identity_ = TRY(identity_of(ledger.file()));
  return !is_too_large_;
}

Extent Outline::lines(size_t first, size_t end) const {
  const int64_t offset = nodes_[first].offset;
  return {offset, (end < nodes_.size() ? nodes_[end].offset : lines_end_) - offset};
}

std::shared_ptr<const Outline> Outlines::find(const Path& ledger) {
  const std::lock_guard lock(mutex_);
  for (const auto& [path, outline] : latest_first_) {
    if (path == ledger) return outline;
  }
  return nullptr;
}

void Outlines::keep(const Path& ledger, Outline outline) {
  forget(ledger);
  const std::lock_guard lock(mutex_);
  latest_first_.emplace_front(ledger, std::make_shared<const Outline>(std::move(outline)));
  size_t nodes = 0;
  for (const auto& [path, each] : latest_first_) nodes += each->nodes().size();
  for (; nodes > Outline::max_nodes; latest_first_.pop_back())
    nodes -= latest_first_.back().second->nodes().size();
}

void Outlines::forget(const Path& ledger) {
  const std::lock_guard lock(mutex_);
  latest_first_.remove_if(
      [&](const auto& each) { return each.first == ledger || !is_present(each.first).value_or(false); });
}

}  // namespace rehome::archiving
