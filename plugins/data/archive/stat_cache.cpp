#include "plugins/data/archive/stat_cache.h"

#include <fcntl.h>

#include "plugins/lib/files/ordered_work.h"

namespace rehome::archiving {
namespace {

constexpr size_t nodes_worth_a_thread = 1024;
constexpr size_t most_sweeping_threads = 8;
// Other work shares the cores, so one thread may get through more parts than another.
constexpr size_t parts_per_thread = 4;

// Compares one range of an outline's nodes with the tree. Whatever it cannot reach counts as changed.
struct Sweep {
  const Outline& outline;
  size_t first;
  size_t end;
  std::vector<char>& is_same;

  void look_into(int directory, size_t index) const {
    const size_t limit = std::min<size_t>(outline.nodes()[index].end, end);
    for (size_t child = index + 1; child < limit;) {
      const Outline::Node& node = outline.nodes()[child];
      if (child >= first && node.fingerprint != 0) {
        struct stat status {};
        const bool is_there = ::fstatat(directory, outline.name(node), &status, AT_SYMLINK_NOFOLLOW) == 0;
        is_same[child] = static_cast<char>(is_there && fingerprint_of(status) == node.fingerprint);
      }
      if (node.end > std::max(child + 1, first)) {
        const Fd below(
            ::openat(directory, outline.name(node), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (below) look_into(below.get(), child);
      }
      child = node.end;
    }
  }
};

// The top always counts as changed.
Result<std::vector<char>> sweep(const Context& context, const Outline& outline) {
  const File top = TRY(File::open(outline.scope().top, O_PATH | O_DIRECTORY));
  const size_t count = outline.nodes().size();
  std::vector<char> is_same(count);
  const size_t threads =
      std::min({count / nodes_worth_a_thread + 1, size_t{std::max(1U, std::thread::hardware_concurrency())},
                most_sweeping_threads});
  const size_t part = std::max(nodes_worth_a_thread, count / (threads * parts_per_thread) + 1);
  OrderedWork<void> work(threads);
  for (size_t first = 0; first < count; first += part) {
    work.add([&, first] {
      // Threads that share a descriptor fight over its count of users.
      const Fd own(::openat(top.fd(), ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
      if (own && context.carry_on()) Sweep{outline, first, first + part, is_same}.look_into(own.get(), 0);
    });
  }
  while (!work.empty()) work.take();
  TRY(context.carry_on());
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

Result<std::optional<Shortcut>> Shortcut::find(const Context& context, Outlines& outlines, const Path& ledger,
                                               const Scope& scope) {
  std::shared_ptr<const Outline> outline = outlines.find(ledger);
  if (!outline || outline->scope() != scope) return std::nullopt;
  std::optional<LedgerFile> file = TRY(LedgerFile::open_known(ledger, outline->ledger_identity()));
  if (!file) return std::nullopt;
  std::vector<char> is_same = TRY(sweep(context, *outline));
  return Shortcut(std::move(outline), std::move(*file), std::move(is_same));
}

Shortcut::Shortcut(std::shared_ptr<const Outline> outline, LedgerFile ledger, std::vector<char> is_same)
    : outline_(std::move(outline)), ledger_(std::move(ledger)), is_unchanged_(std::move(is_same)) {
  const std::deque<Outline::Node>& nodes = outline_->nodes();
  size_t next_changed = nodes.size();
  for (size_t index = nodes.size(); index-- > 0;) {
    if (is_unchanged_[index] == 0) next_changed = index;
    is_unchanged_[index] = static_cast<char>(next_changed >= nodes[index].end);
  }
  for (size_t index = 0; index < nodes.size();) {
    if (is_unchanged_[index] != 0) {
      ++to_pass_;
      index = nodes[index].end;
    } else {
      changed_.push_back(index++);
    }
  }
}

Result<LedgerReader> Shortcut::rest_of_ledger() const {
  std::deque<Span> spans;
  for (const size_t index : changed_) {
    const Extent lines = outline_->lines(index, index + 1);
    if (spans.empty() || spans.back().extent.end() != lines.offset)
      spans.push_back({ledger_.spans.front().file, {lines.offset, 0}});
    spans.back().extent.length += lines.length;
  }
  return LedgerReader::over(std::move(spans));
}

void Shortcut::enter(const std::string& directory) {
  entered_.push_back(latest_ ? Entered{directory, *latest_ + 1, outline_->nodes()[*latest_].end}
                             : Entered{directory});
}

std::optional<Shortcut::Unchanged> Shortcut::pass_over(const std::string& directory, std::string_view name) {
  while (entered_.back().path != directory) entered_.pop_back();
  Entered& parent = entered_.back();
  const std::deque<Outline::Node>& nodes = outline_->nodes();
  latest_.reset();
  while (parent.next < parent.end && outline_->name(nodes[parent.next]) < name)
    parent.next = nodes[parent.next].end;
  if (parent.next == parent.end || outline_->name(nodes[parent.next]) != name) return std::nullopt;
  const size_t index = std::exchange(parent.next, nodes[parent.next].end);
  latest_ = index;
  if (is_unchanged_[index] == 0) return std::nullopt;
  --to_pass_;
  const Outline::Node& node = nodes[index];
  return Unchanged{node.digest, static_cast<int64_t>(node.end - index), node.bytes,
                   outline_->lines(index, node.end)};
}

}  // namespace rehome::archiving
