#include "plugins/archive/scan.h"

#include "plugins/archive/describe.h"
#include "plugins/archive/progress.h"
#include "plugins/archive/stillness.h"
#include "plugins/archive/tree_hash.h"

namespace rehome::archiving {
namespace {

class NoChanges final : public Changes {
 public:
  Status remove(const std::string& /*path*/) override { return {}; }
  Status put(const Entry& /*entry*/) override { return {}; }
  Status patch(const Entry& /*entry*/) override { return {}; }
  Status write(int64_t /*offset*/, std::string_view /*bytes*/) override { return {}; }
  Status punch(const Extent& /*hole*/) override { return {}; }
};

// Gives the changes to one file. `base` stands at its earlier self, if it had one.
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

class Scanner {
 public:
  Scanner(Context& context, ScanPlan& plan)
      : plan_(plan),
        base_(plan.base),
        changes_(plan.changes ? *plan.changes : no_changes_),
        describer_(plan.scope),
        progress_(context, plan.host) {
    if (plan.ledger) stillness_.emplace();
  }

  Status visit(const Found& found) {
    if (plan_.limits) TRY(plan_.limits->admit(found));
    if (found.stays_behind()) {
      add_note(scanned_.notes, found.path, why_it_stays(found));
      return {};
    }
    if (found.is_refused()) {
      hash_.add_stranger(found.path);
      return {};
    }
    while (base_.current() && comes_before(base_.current()->entry.path, found.path)) TRY(remove_current());
    if (found.sort != Sort::file || describer_.is_link(found)) return take_plain(found);
    return is_unchanged(found) ? carry_over(found) : read(found);
  }

  Result<Scanned> finish() {
    while (base_.current()) TRY(remove_current());
    if (plan_.ledger) TRY(plan_.ledger->close());
    progress_.tell();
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

  Status record(const Found& found, const Entry& entry, bool settled) {
    if (plan_.limits) TRY(plan_.limits->admit(entry));
    describer_.keep(found);
    hash_.add(entry);
    if (!plan_.ledger) return {};
    return plan_.ledger->add({entry, stamp_of(found.status), settled});
  }

  Status record(const Found& found, const Block& block) {
    if (plan_.limits) TRY(plan_.limits->admit(found.path, block.stored));
    hash_.add(block);
    scanned_.bytes += block.stored;
    if (plan_.ledger) TRY(plan_.ledger->add(block));
    return progress_.advance(block.stored);
  }

  // Something with no content of its own to send.
  Status take_plain(const Found& found) {
    const std::optional<Entry> entry = TRY(describer_.describe(found));
    if (!entry) return {};
    if (plan_.limits && entry->kind == Kind::database)
      TRY(plan_.limits->admit(found.path, found.status.st_size));
    TRY(record(found, *entry, false));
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
    // The name may have gone to another file since the walk looked.
    found.status = opened->status;
    if (describer_.is_link(found)) return take_plain(found);
    const std::optional<Entry> entry = TRY(describer_.describe(found));
    if (!entry) return {};
    TRY(record(found, *entry, is_settled(found) && (plan_.stopped || write_back(opened->file.fd()))));

    LedgerReader nothing;
    FileDifference difference(*entry, was_file(found) ? base_ : nothing, changes_);
    TRY(difference.begin());
    BlockReader reader(opened->file, entry->size);
    while (const std::optional<Block> block = TRY(reader.next())) {
      TRY(record(found, *block));
      TRY(difference.compare(*block, reader));
    }
    TRY(difference.end());
    return earlier(found) ? skip_current() : Status();
  }

  const ScanPlan& plan_;
  LedgerReader& base_;
  NoChanges no_changes_;
  Changes& changes_;
  Describer describer_;
  Progress progress_;
  std::optional<Stillness> stillness_;
  TreeHash hash_;
  Scanned scanned_;
};

}  // namespace

Result<Scanned> scan(Context& context, ScanPlan plan) {
  Scanner scanner(context, plan);
  TRY(walk(context, plan.scope, [&](const Found& found) { return scanner.visit(found); }));
  return scanner.finish();
}

}  // namespace rehome::archiving
