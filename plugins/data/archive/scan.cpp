#include "plugins/data/archive/scan.h"

#include <algorithm>

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/consistent_read.h"
#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/settled.h"
#include "plugins/data/archive/tree_hash.h"
#include "plugins/lib/files/file_times.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "plugins/lib/transfer/progress.h"

namespace rehome::archiving {
namespace {

// Emits the changes to one file, block by block. `base` is at the file's earlier entry, or is empty if the
// file is new.
class FileDiffer {
 public:
  FileDiffer(const Entry& entry, FileListReader& base, ChangeSink& changes)
      : entry_(entry), base_(base), changes_(changes) {}

  Status begin() {
    if (base_.current() && base_.current()->entry == entry_) return {};
    return announce();
  }

  Status compare(const Block& block, const BlockReader& reader) {
    TRY(punch_before(block.index));
    const bool had = base_.block() && base_.block()->index == block.index;
    const bool same = had && base_.block()->hash == block.hash;
    if (had) TRY(base_.next_block());
    if (same) return {};
    TRY(announce());
    const Extent whole = extent_of(block, entry_.size);
    int64_t done = whole.offset;
    for (const Extent& data : reader.extents()) {
      if (had && done < data.offset) TRY(changes_.punch({done, data.offset - done}));
      TRY(changes_.write(data.offset, reader.bytes(data)));
      done = data.end();
    }
    return had && done < whole.end() ? changes_.punch({done, whole.end() - done}) : Status();
  }

  Status end() { return entry_.size == 0 ? Status() : punch_before((entry_.size - 1) / block_size + 1); }

 private:
  Status announce() {
    if (std::exchange(announced_, true)) return {};
    return base_.current() ? changes_.patch(entry_) : changes_.put(entry_);
  }

  // Emits a hole for each block before `index` that the base has and the file no longer has.
  Status punch_before(int64_t index) {
    while (base_.block() && base_.block()->index < index) {
      TRY(announce());
      TRY(changes_.punch(extent_of(*base_.block(), entry_.size)));
      TRY(base_.next_block());
    }
    return {};
  }

  const Entry& entry_;
  FileListReader& base_;
  ChangeSink& changes_;
  bool announced_ = false;
};

constexpr size_t most_torn_listed = 100;

class NoChanges final : public ChangeSink {
 public:
  Status remove(const std::string& /*path*/) override { return {}; }
  Status put(const Entry& /*entry*/) override { return {}; }
  Status patch(const Entry& /*entry*/) override { return {}; }
  Status write(int64_t /*offset*/, std::string_view /*bytes*/) override { return {}; }
  Status punch(const Extent& /*hole*/) override { return {}; }
};

class TreeScanner {
 public:
  TreeScanner(Context& context, ScanPlan& plan)
      : context_(context),
        plan_(plan),
        base_(plan.base),
        changes_(plan.changes ? *plan.changes : no_changes_),
        entry_reader_(plan.scope),
        progress_(context, plan.host),
        hash_(plan.stat_cache
                  ? TreeHash::Listener([&](const Digest& digest) { plan.stat_cache->close(digest); })
                  : nullptr) {
    if (plan.file_list && !plan.unchanged && !plan.settles_nothing) settled_files_.emplace();
  }

  Result<bool> skips(const WalkEntry& directory, std::string_view name) {
    const std::optional<UnchangedSubtrees::Subtree> part =
        plan_.unchanged ? plan_.unchanged->skip_if_unchanged(directory.path, name) : std::nullopt;
    if (!part) return false;
    if (plan_.limits) TRY(plan_.limits->admit_entries(directory.path, part->entries));
    if (plan_.limits) TRY(plan_.limits->admit(directory.path, part->bytes));
    if (plan_.file_list) plan_.file_list->keep(part->lines);
    hash_.add_known(directory.path, part->digest);
    scanned_.bytes += part->bytes;
    return true;
  }

  Status visit(const WalkEntry& found) {
    if (plan_.limits) TRY(plan_.limits->admit(found));
    if (plan_.unchanged && found.type == EntryType::directory) plan_.unchanged->enter(found.path);
    // Such a path is in no file list, and may later have to be included although its directory has not
    // changed. So the directory must always be listed.
    if (plan_.stat_cache && (found.stays_behind() || found.is_refused()))
      plan_.stat_cache->invalidate(static_cast<size_t>(std::ranges::count(found.path, '/')));
    if (found.stays_behind()) {
      note_left_behind(scanned_.notes, found);
      return {};
    }
    if (found.is_refused()) {
      hash_.add_unsupported(found.path);
      add_to_stat_cache(found, false);
      return {};
    }
    while (base_.current() && comes_before(base_.current()->entry.path, found.path)) TRY(remove_current());
    if (found.type != EntryType::file || entry_reader_.is_link(found)) return take_plain(found);
    if (!earlier(found) && plan_.budget && scanned_.bytes >= *plan_.budget) return postpone(found);
    return is_unchanged(found) ? carry_over(found) : read(found);
  }

  Result<ScanResult> finish() {
    if (plan_.unchanged && !plan_.unchanged->has_skipped_all())
      return changed_while_read(plan_.scope.top, "");
    while (base_.current()) TRY(remove_current());
    if (plan_.file_list) TRY(plan_.file_list->close());
    scanned_.digest = hash_.finish();
    return scanned_;
  }

 private:
  const ListedEntry* earlier(const WalkEntry& found) const {
    return base_.current() && base_.current()->entry.path == found.path ? &*base_.current() : nullptr;
  }

  bool was_file(const WalkEntry& found) const {
    return earlier(found) != nullptr && earlier(found)->entry.kind == Kind::file;
  }

  bool is_unchanged(const WalkEntry& found) const {
    return !plan_.read_all && found.has_reliable_times && was_file(found) && earlier(found)->settled &&
           has_same_stamp(*earlier(found), found.status);
  }

  // Advances the base past its current entry and everything below it.
  Status skip_current() {
    const std::string path = base_.current()->entry.path;
    TRY(base_.next());
    while (base_.current() && is_below(base_.current()->entry.path, path)) TRY(base_.next());
    return {};
  }

  Status remove_current() {
    TRY(changes_.remove(base_.current()->entry.path));
    return skip_current();
  }

  bool is_settled(const WalkEntry& found) const {
    return settled_files_ && found.has_reliable_times && settled_files_->is_settled(found.status);
  }

  // Hard links, databases and names like a sidecar's get no fingerprint, because their kind depends on other
  // entries.
  void add_to_stat_cache(const WalkEntry& found, bool settled) const {
    if (!plan_.stat_cache) return;
    const bool is_directory = found.type == EntryType::directory;
    const bool stands_alone = found.type != EntryType::database &&
                              (is_directory || found.status.st_nlink == 1) &&
                              !database_beside(found.path, is_directory);
    plan_.stat_cache->open(name_part(found.path), settled && stands_alone ? fingerprint_of(found.status) : 0,
                           plan_.file_list->size());
  }

  Status record(const WalkEntry& found, const Entry& entry, bool settled) {
    if (plan_.limits) TRY(plan_.limits->admit(entry));
    entry_reader_.keep(found);
    hash_.add(entry);
    add_to_stat_cache(found, settled);
    if (!plan_.file_list) return {};
    return plan_.file_list->append(line_of({entry, stamp_of(found.status), settled}));
  }

  Status record(const WalkEntry& found, const Block& block) {
    if (plan_.limits) TRY(plan_.limits->admit(found.path, block.stored));
    hash_.add(block);
    scanned_.bytes += block.stored;
    if (plan_.stat_cache) plan_.stat_cache->add_bytes(block.stored);
    if (plan_.file_list) TRY(plan_.file_list->append(line_of(block)));
    progress_.advance(block.stored);
    return context_.check_not_cancelled();
  }

  // Handles an entry that has no content of its own to send.
  Status take_plain(const WalkEntry& found) {
    const std::optional<Entry> entry = TRY(entry_reader_.describe(found));
    if (!entry) return {};
    if (plan_.limits && entry->kind == Kind::database)
      TRY(plan_.limits->admit(found.path, found.status.st_size));
    if (plan_.surveyed_at && entry->kind == Kind::database) scanned_.databases.insert(found.path);
    if (plan_.database_check) TRY(plan_.database_check->count(found, *entry));
    TRY(record(found, *entry, is_settled(found)));
    if (!earlier(found)) return changes_.put(*entry);
    if (earlier(found)->entry != *entry) TRY(changes_.put(*entry));
    return entry->kind == Kind::directory ? base_.next() : skip_current();
  }

  // Leaves a new file out. Listing the first as torn keeps even an older rehome from taking the round for a
  // complete copy.
  Status postpone(const WalkEntry& found) {
    if (++scanned_.unsent == 1) scanned_.torn.emplace(scanned_.torn.begin(), found.path);
    return {};
  }

  // Handles an unchanged file by copying its entry and block hashes from the base.
  Status carry_over(const WalkEntry& found) {
    TRY(record(found, base_.current()->entry, is_settled(found)));
    while (base_.block()) {
      TRY(record(found, *base_.block()));
      TRY(base_.next_block());
    }
    return base_.next();
  }

  Status read(WalkEntry found) {
    const std::optional<OpenFile> opened = TRY(open_found(plan_.scope.top, found));
    if (!opened) return {};
    const File& file = opened->file;
    // The file may have been replaced since the walk saw it.
    found.status = opened->status;
    if (entry_reader_.is_link(found)) return take_plain(found);
    const bool plain = TRY(is_plain(found, file));
    const bool is_unlisted_database = !plain && plan_.surveyed_at && !has_sidecar_magic(file);
    if (is_unlisted_database &&
        is_newer_than_survey(found.location.directory, found.location.name, *plan_.surveyed_at))
      return {};
    // A file that may be a database is marked as not settled, so that the next scan reads and checks it
    // again.
    const bool settled = plain && is_settled(found) && (plan_.stopped || write_back(file.fd()));
    std::optional<OpenFile> copy;
    if (plan_.reads_twice && !settled)
      copy = TRY(consistent_copy(context_, file, [&] { return look_for_database(found, file); }));
    if (copy) found.status = copy->status;
    const std::optional<Entry> entry = TRY(entry_reader_.describe(found));
    if (!entry) return {};
    TRY(record(found, *entry, settled));

    ReadHash hash;
    TRY(read_content(found, *entry, copy ? copy->file : file, hash));
    const bool is_running = plan_.changes != nullptr && !plan_.stopped;
    if (plan_.unchanged != nullptr && TRY(has_changed(found, file)))
      return changed_while_read(plan_.scope.top, found.path);
    if ((is_unlisted_database || (is_running && !copy && TRY(is_torn(found, file, settled, hash)))) &&
        scanned_.torn.size() < most_torn_listed)
      scanned_.torn.emplace_back(found.path);
    return earlier(found) ? skip_current() : Status();
  }

  Status read_content(const WalkEntry& found, const Entry& entry, const File& file, ReadHash& hash) {
    FileListReader nothing;
    FileDiffer differ(entry, was_file(found) ? base_ : nothing, changes_);
    TRY(differ.begin());
    BlockReader reader(file, entry.size);
    while (const std::optional<Block> block = TRY(reader.next())) {
      if (plan_.reads_twice) hash.add(*block);
      TRY(record(found, *block));
      TRY(differ.compare(*block, reader));
    }
    return differ.end();
  }

  Result<bool> is_plain(const WalkEntry& found, const File& file) const {
    return plan_.database_check == nullptr || TRY(plan_.database_check->finds_plain(found, file));
  }

  // An encrypted database that is unchanged in the middle of a transaction has its journal or its lock at
  // that moment. The recognizer remembers it, and the next survey lists it as a database.
  Status look_for_database(const WalkEntry& found, const File& file) const {
    TRY(is_plain(found, file));
    return {};
  }

  static Result<bool> has_changed(const WalkEntry& found, const File& file) {
    return fingerprint_of(TRY(file.status())) != fingerprint_of(found.status);
  }

  Result<bool> is_torn(const WalkEntry& found, const File& file, bool settled, ReadHash& hash) const {
    const bool changed = TRY(has_changed(found, file));
    if (!plan_.reads_twice || (settled && !changed)) return changed;
    TRY(look_for_database(found, file));
    return !TRY(hash.matches(context_, file, found.status.st_size));
  }

  Context& context_;
  const ScanPlan& plan_;
  FileListReader& base_;
  NoChanges no_changes_;
  ChangeSink& changes_;
  EntryReader entry_reader_;
  ProgressMeter progress_;
  std::optional<SettledFiles> settled_files_;
  TreeHash hash_;
  ScanResult scanned_;
};

}  // namespace

Result<ScanResult> scan(Context& context, ScanPlan plan) {
  TreeScanner scanner(context, plan);
  TRY(walk(
      context, plan.scope, [&](const WalkEntry& found) { return scanner.visit(found); },
      [&](const WalkEntry& directory, std::string_view name) { return scanner.skips(directory, name); }));
  return scanner.finish();
}

}  // namespace rehome::archiving
