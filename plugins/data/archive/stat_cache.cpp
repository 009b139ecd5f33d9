#include "plugins/data/archive/stat_cache.h"

#include <fcntl.h>

#include "plugins/lib/files/worker_threads.h"

namespace rehome::archiving {
namespace {

constexpr size_t nodes_worth_a_thread = 1024;
constexpr size_t most_stat_threads = 8;
// Other work shares the cores, so the nodes are split into more parts than there are threads.
constexpr size_t parts_per_thread = 4;

// Compares one range of a cache's nodes with the disk. A path that it cannot reach counts as changed.
struct StatComparison {
  const StatCache& stat_cache;
  size_t first;
  size_t end;
  std::vector<char>& is_same;

  void look_into(int directory, size_t index) const {
    const size_t limit = std::min<size_t>(stat_cache.nodes()[index].end, end);
    for (size_t child = index + 1; child < limit;) {
      const StatCache::Node& node = stat_cache.nodes()[child];
      if (child >= first && node.fingerprint != 0) {
        struct stat status {};
        const bool is_there = ::fstatat(directory, stat_cache.name(node), &status, AT_SYMLINK_NOFOLLOW) == 0;
        is_same[child] = static_cast<char>(is_there && fingerprint_of(status) == node.fingerprint);
      }
      if (node.end > std::max(child + 1, first)) {
        const Fd below(
            ::openat(directory, stat_cache.name(node), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (below) look_into(below.get(), child);
      }
      child = node.end;
    }
  }
};

// Returns for each node whether its fingerprint still matches. The top always counts as changed.
Result<std::vector<char>> compare_with_disk(const Context& context, const StatCache& stat_cache) {
  const File top = TRY(File::open(stat_cache.scope().top, O_PATH | O_DIRECTORY));
  const size_t count = stat_cache.nodes().size();
  std::vector<char> is_same(count);
  const size_t threads =
      std::min({count / nodes_worth_a_thread + 1, size_t{std::max(1U, std::thread::hardware_concurrency())},
                most_stat_threads});
  const size_t part = std::max(nodes_worth_a_thread, count / (threads * parts_per_thread) + 1);
  OrderedWork<void> work(threads);
  for (size_t first = 0; first < count; first += part) {
    work.add([&, first] {
      // Each thread opens its own descriptor, to avoid contention on the reference count of a shared one.
      const Fd own(::openat(top.fd(), ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
      if (own && context.check_not_cancelled())
        StatComparison{stat_cache, first, first + part, is_same}.look_into(own.get(), 0);
    });
  }
  while (!work.empty()) work.take();
  TRY(context.check_not_cancelled());
  return is_same;
}

}  // namespace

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

void StatCache::open(std::string_view name, uint64_t fingerprint, int64_t offset) {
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

void StatCache::close(const Digest& digest) {
  if (is_too_large_) return;
  Node& node = nodes_[open_.back()];
  open_.pop_back();
  node.end = static_cast<uint32_t>(nodes_.size());
  node.digest = digest;
  if (!open_.empty()) add_bytes(node.bytes);
}

void StatCache::add_bytes(int64_t bytes) {
  if (!is_too_large_) nodes_[open_.back()].bytes += bytes;
}

void StatCache::invalidate(size_t depth) {
  if (!is_too_large_ && depth < open_.size()) nodes_[open_[depth]].fingerprint = 0;
}

Result<bool> StatCache::finish(const FileListWriter& file_list) {
  lines_end_ = file_list.size();
  file_list_identity_ = TRY(identity_of(file_list.file()));
  return !is_too_large_;
}

Extent StatCache::lines(size_t first, size_t end) const {
  const int64_t offset = nodes_[first].offset;
  return {offset, (end < nodes_.size() ? nodes_[end].offset : lines_end_) - offset};
}

std::shared_ptr<const StatCache> StatCaches::find(const Path& file_list) {
  const Lock lock(mutex_);
  for (const auto& [path, stat_cache] : latest_first_) {
    if (path == file_list) return stat_cache;
  }
  return nullptr;
}

void StatCaches::keep(const Path& file_list, StatCache stat_cache) {
  forget(file_list);
  const Lock lock(mutex_);
  latest_first_.emplace_front(file_list, std::make_shared<const StatCache>(std::move(stat_cache)));
  size_t nodes = 0;
  for (const auto& [path, each] : latest_first_) nodes += each->nodes().size();
  for (; nodes > StatCache::max_nodes; latest_first_.pop_back())
    nodes -= latest_first_.back().second->nodes().size();
}

void StatCaches::forget(const Path& file_list) {
  const Lock lock(mutex_);
  latest_first_.remove_if(
      [&](const auto& each) { return each.first == file_list || !is_present(each.first).value_or(false); });
}

Result<std::optional<UnchangedSubtrees>> UnchangedSubtrees::find(const Context& context,
                                                                 StatCaches& stat_caches,
                                                                 const Path& file_list,
                                                                 const WalkScope& scope) {
  std::shared_ptr<const StatCache> stat_cache = stat_caches.find(file_list);
  if (!stat_cache || stat_cache->scope() != scope) return std::nullopt;
  std::optional<StoredFileList> file =
      TRY(StoredFileList::open_known(file_list, stat_cache->file_list_identity()));
  if (!file) return std::nullopt;
  std::vector<char> is_same = TRY(compare_with_disk(context, *stat_cache));
  return UnchangedSubtrees(std::move(stat_cache), std::move(*file), std::move(is_same));
}

UnchangedSubtrees::UnchangedSubtrees(std::shared_ptr<const StatCache> stat_cache, StoredFileList file_list,
                                     std::vector<char> is_same)
    : stat_cache_(std::move(stat_cache)),
      file_list_(std::move(file_list)),
      is_unchanged_(std::move(is_same)) {
  const std::deque<StatCache::Node>& nodes = stat_cache_->nodes();
  size_t next_changed = nodes.size();
  for (size_t index = nodes.size(); index-- > 0;) {
    if (is_unchanged_[index] == 0) next_changed = index;
    is_unchanged_[index] = static_cast<char>(next_changed >= nodes[index].end);
  }
  for (size_t index = 0; index < nodes.size();) {
    if (is_unchanged_[index] != 0) {
      ++to_skip_;
      index = nodes[index].end;
    } else {
      changed_.push_back(index++);
    }
  }
}

Result<FileListReader> UnchangedSubtrees::changed_entries() const {
  std::deque<ListRange> ranges;
  for (const size_t index : changed_) {
    const Extent lines = stat_cache_->lines(index, index + 1);
    if (ranges.empty() || ranges.back().extent.end() != lines.offset)
      ranges.push_back({file_list_.ranges.front().file, {lines.offset, 0}});
    ranges.back().extent.length += lines.length;
  }
  return FileListReader::over(std::move(ranges));
}

void UnchangedSubtrees::enter(const std::string& directory) {
  entered_.push_back(latest_ ? Entered{directory, *latest_ + 1, stat_cache_->nodes()[*latest_].end}
                             : Entered{directory});
}

std::optional<UnchangedSubtrees::Subtree> UnchangedSubtrees::skip_if_unchanged(const std::string& directory,
                                                                               std::string_view name) {
  while (entered_.back().path != directory) entered_.pop_back();
  Entered& parent = entered_.back();
  const std::deque<StatCache::Node>& nodes = stat_cache_->nodes();
  latest_.reset();
  while (parent.next < parent.end && stat_cache_->name(nodes[parent.next]) < name)
    parent.next = nodes[parent.next].end;
  if (parent.next == parent.end || stat_cache_->name(nodes[parent.next]) != name) return std::nullopt;
  const size_t index = std::exchange(parent.next, nodes[parent.next].end);
  latest_ = index;
  if (is_unchanged_[index] == 0) return std::nullopt;
  --to_skip_;
  const StatCache::Node& node = nodes[index];
  return Subtree{node.digest, static_cast<int64_t>(node.end - index), node.bytes,
                 stat_cache_->lines(index, node.end)};
}

}  // namespace rehome::archiving
