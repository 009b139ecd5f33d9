#include "plugins/data/archive/scan.h"

#include <algorithm>

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/consistent_read.h"
#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/settled.h"
#include "plugins/data/archive/tree_hash.h"
#include "plugins/lib/files/birth_time.h"
#include "plugins/lib/sqlite/sqlite_database.h"
#include "plugins/lib/transfer/progress.h"

namespace rehome::archiving {
namespace {

// `base` stands at its earlier self, if it had one.
class FileDifference {
 public:
  FileDifference(const Entry& entry, LedgerReader& base, Changes& changes)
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

  // Earlier blocks that have become holes.
  Status punch_before(int64_t index) {
    while (base_.block() && base_.block()->index < index) {
      TRY(announce());
      TRY(changes_.punch(extent_of(*base_.block(), entry_.size)));
      TRY(base_.next_block());
    }
    return {};
  }

  const Entry& entry_;
  LedgerReader& base_;
  Changes& changes_;
  bool announced_ = false;
};

constexpr size_t most_torn_listed = 100;

class NoChanges final : public Changes {
 public:
  Status remove(const std::string& /*path*/) override { return {}; }
  Status put(const Entry& /*entry*/) override { return {}; }
  Status patch(const Entry& /*entry*/) override { return {}; }
  Status write(int64_t /*offset*/, std::string_view /*bytes*/) override { return {}; }
  Status punch(const Extent& /*hole*/) override { return {}; }
};

class Scanner {
 public:
  Scanner(Context& context, ScanPlan& plan)
      : context_(context),
        plan_(plan),
        base_(plan.base),
        changes_(plan.changes ? *plan.changes : no_changes_),
        describer_(plan.scope),
        progress_(context, plan.host),
        hash_(plan.outline ? TreeHash::Listener([&](const Digest& digest) { plan.outline->close(digest); })
                           : nullptr) {
    if (plan.ledger && !plan.shortcut) stillness_.emplace();
  }

  Result<bool> passes_over(const Found& directory, std::string_view name) {
    const std::optional<Shortcut::Unchanged> part =
        plan_.shortcut ? plan_.shortcut->pass_over(directory.path, name) : std::nullopt;
    if (!part) return false;
    if (plan_.limits) TRY(plan_.limits->admit_entries(directory.path, part->entries));
    if (plan_.limits) TRY(plan_.limits->admit(directory.path, part->bytes));
    if (plan_.ledger) plan_.ledger->keep(part->lines);
    hash_.add_known(directory.path, part->digest);
    scanned_.bytes += part->bytes;
    return true;
  }

  Status visit(const Found& found) {
    if (plan_.limits) TRY(plan_.limits->admit(found));
    if (plan_.shortcut && found.sort == Sort::directory) plan_.shortcut->enter(found.path);
    // It is in no ledger, and may come to count with no change to its directory.
    if (plan_.outline && (found.stays_behind() || found.is_refused()))
      plan_.outline->distrust(static_cast<size_t>(std::ranges::count(found.path, '/')));
    if (found.stays_behind()) {
      note_stay(scanned_.notes, found);
      return {};
    }
    if (found.is_refused()) {
      hash_.add_stranger(found.path);
      outline(found, false);
      return {};
    }
    while (base_.current() && comes_before(base_.current()->entry.path, found.path)) TRY(remove_current());
    if (found.sort != Sort::file || describer_.is_link(found)) return take_plain(found);
    return is_unchanged(found) ? carry_over(found) : read(found);
  }

  Result<Scanned> finish() {
    if (plan_.shortcut && !plan_.shortcut->has_passed_all()) return changed_while_read(plan_.scope.top, "");
    while (base_.current()) TRY(remove_current());
    if (plan_.ledger) TRY(plan_.ledger->close());
    scanned_.digest = hash_.finish();
    return scanned_;
  }

 private:
  const Listed* earlier(const Found& found) const {
    return base_.current() && base_.current()->entry.path == found.path ? &*base_.current() : nullptr;
  }

  bool was_file(const Found& found) const {
    return earlier(found) != nullptr && earlier(found)->entry.kind == Kind::file;
  }

  bool is_unchanged(const Found& found) const {
    return !plan_.read_all && found.has_true_times && was_file(found) && earlier(found)->settled &&
           has_same_stamp(*earlier(found), found.status);
  }

  // Passes the base's entry, and all that is below it.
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

  bool is_settled(const Found& found) const {
    return stillness_ && found.has_true_times && stillness_->is_settled(found.status);
  }

  // What a hard link, a database or a name like a sidecar's counts as depends on other entries.
  void outline(const Found& found, bool settled) const {
    if (!plan_.outline) return;
    const bool is_directory = found.sort == Sort::directory;
    const bool stands_alone = found.sort != Sort::database && (is_directory || found.status.st_nlink == 1) &&
                              !database_beside(found.path, is_directory);
    plan_.outline->open(name_part(found.path), settled && stands_alone ? fingerprint_of(found.status) : 0,
                        plan_.ledger->size());
  }

  Status record(const Found& found, const Entry& entry, bool settled) {
    if (plan_.limits) TRY(plan_.limits->admit(entry));
    describer_.keep(found);
    hash_.add(entry);
    outline(found, settled);
    if (!plan_.ledger) return {};
    return plan_.ledger->append(line_of({entry, stamp_of(found.status), settled}));
  }

  Status record(const Found& found, const Block& block) {
    if (plan_.limits) TRY(plan_.limits->admit(found.path, block.stored));
    hash_.add(block);
    scanned_.bytes += block.stored;
    if (plan_.outline) plan_.outline->add_bytes(block.stored);
    if (plan_.ledger) TRY(plan_.ledger->append(line_of(block)));
    progress_.advance(block.stored);
    return context_.carry_on();
  }

  // Something with no content of its own to send.
  Status take_plain(const Found& found) {
    const std::optional<Entry> entry = TRY(describer_.describe(found));
    if (!entry) return {};
    if (plan_.limits && entry->kind == Kind::database)
      TRY(plan_.limits->admit(found.path, found.status.st_size));
    if (plan_.surveyed_at && entry->kind == Kind::database) scanned_.databases.insert(found.path);
    if (plan_.census) TRY(plan_.census->count(found, *entry));
    TRY(record(found, *entry, is_settled(found)));
    if (!earlier(found)) return changes_.put(*entry);
    if (earlier(found)->entry != *entry) TRY(changes_.put(*entry));
    return entry->kind == Kind::directory ? base_.next() : skip_current();
  }

  Status carry_over(const Found& found) {
    TRY(record(found, base_.current()->entry, is_settled(found)));
    while (base_.block()) {
      TRY(record(found, *base_.block()));
      TRY(base_.next_block());
    }
    return base_.next();
  }

  Status read(Found found) {
    const std::optional<OpenFile> opened = TRY(open_found(plan_.scope.top, found));
    if (!opened) return {};
    const File& file = opened->file;
    // The name may have gone to another file since the walk looked.
    found.status = opened->status;
    if (describer_.is_link(found)) return take_plain(found);
    const bool plain = TRY(is_plain(found, file));
    const bool is_unlisted_database = !plain && plan_.surveyed_at && !has_sidecar_magic(file);
    if (is_unlisted_database &&
        is_newer_than_survey(found.place.directory, found.place.name, *plan_.surveyed_at))
      return {};
    // An unsettled file is read again, so the next census sees it too.
    const bool settled = plain && is_settled(found) && (plan_.stopped || write_back(file.fd()));
    std::optional<OpenFile> copy;
    if (plan_.reads_steadily && !settled)
      copy = TRY(steady_copy(context_, file, [&] { return look_for_database(found, file); }));
    if (copy) found.status = copy->status;
    const std::optional<Entry> entry = TRY(describer_.describe(found));
    if (!entry) return {};
    TRY(record(found, *entry, settled));

    ReadHash hash;
    TRY(read_content(found, *entry, copy ? copy->file : file, hash));
    const bool is_running = plan_.changes != nullptr && !plan_.stopped;
    if (plan_.shortcut != nullptr && TRY(has_changed(found, file)))
      return changed_while_read(plan_.scope.top, found.path);
    if ((is_unlisted_database || (is_running && !copy && TRY(is_torn(found, file, settled, hash)))) &&
        scanned_.torn.size() < most_torn_listed)
      scanned_.torn.emplace_back(found.path);
    return earlier(found) ? skip_current() : Status();
  }

  Status read_content(const Found& found, const Entry& entry, const File& file, ReadHash& hash) {
    LedgerReader nothing;
    FileDifference difference(entry, was_file(found) ? base_ : nothing, changes_);
    TRY(difference.begin());
    BlockReader reader(file, entry.size);
    while (const std::optional<Block> block = TRY(reader.next())) {
      if (plan_.reads_steadily) hash.add(*block);
      TRY(record(found, *block));
      TRY(difference.compare(*block, reader));
    }
    return difference.end();
  }

  Result<bool> is_plain(const Found& found, const File& file) const {
    return plan_.census == nullptr || TRY(plan_.census->finds_plain(found, file));
  }

  // An encrypted database that holds still in the middle of a transaction has its journal or its lock then.
  // The census remembers that, and the next survey lists the database.
  Status look_for_database(const Found& found, const File& file) const {
    TRY(is_plain(found, file));
    return {};
  }

  static Result<bool> has_changed(const Found& found, const File& file) {
    return fingerprint_of(TRY(file.status())) != fingerprint_of(found.status);
  }

  Result<bool> is_torn(const Found& found, const File& file, bool settled, ReadHash& hash) const {
    const bool changed = TRY(has_changed(found, file));
    if (!plan_.reads_steadily || (settled && !changed)) return changed;
    TRY(look_for_database(found, file));
    return !TRY(hash.matches(context_, file, found.status.st_size));
  }

  Context& context_;
  const ScanPlan& plan_;
  LedgerReader& base_;
  NoChanges no_changes_;
  Changes& changes_;
  Describer describer_;
  ProgressMeter progress_;
  std::optional<Stillness> stillness_;
  TreeHash hash_;
  Scanned scanned_;
};

}  // namespace

Result<Scanned> scan(Context& context, ScanPlan plan) {
  Scanner scanner(context, plan);
  TRY(walk(
      context, plan.scope, [&](const Found& found) { return scanner.visit(found); },
      [&](const Found& directory, std::string_view name) { return scanner.passes_over(directory, name); }));
  return scanner.finish();
}

}  // namespace rehome::archiving
