#include "plugins/data/archive/consistent_read.h"

#include <sys/mman.h>

#include <cerrno>
#include <thread>

#include "plugins/data/archive/entry_reader.h"

namespace rehome::archiving {
namespace {

constexpr int64_t largest_steady_copy = int64_t{16} << 20U;
constexpr int most_tries = 20;
constexpr Duration between_tries = 2ms;

Status copy_blocks(const File& file, int64_t size, const File& copy, ReadHash& hash) {
  TRY(copy.resize(0));
  TRY(copy.resize(size));
  BlockReader reader(file, size);
  while (const std::optional<Block> block = TRY(reader.next())) {
    hash.add(*block);
    for (const Extent& data : reader.extents()) TRY(copy.write_at(data.offset, reader.bytes(data)));
  }
  return {};
}

void add_to_glance(Sha256& glance, const Found& found) {
  if (found.stays_behind()) return;
  const struct stat& status = found.status;
  Line line;
  line.text(found.path).number(status.st_mode).number(status.st_uid).number(status.st_gid);
  if (found.sort == Sort::file || found.sort == Sort::symlink) {
    const Stamp stamp = stamp_of(status);
    line.number(stamp.inode)
        .number(stamp.ctime.seconds)
        .number(stamp.ctime.nanoseconds)
        .number(status.st_size);
  }
  glance.update(line.str());
}

class Rechecker {
 public:
  Rechecker(const Context& context, const Scope& scope, LedgerReader ledger,
            const std::optional<Digest>& first_glance)
      : context_(context),
        scope_(scope),
        ledger_(std::move(ledger)),
        describer_(scope),
        unseen_(scope.databases),
        first_glance_(first_glance) {}

  Status visit(const Found& found) {
    if (found.stays_behind()) return {};
    if (first_glance_) add_to_glance(glance_, found);
    if (!ledger_.current()) return changed(found.path);
    const std::string& expected = ledger_.current()->entry.path;
    if (expected != found.path) return changed(std::min(expected, found.path, comes_before));
    if (found.is_refused() || !TRY(is_same(*ledger_.current(), found))) return changed(found.path);
    if (found.sort == Sort::database) unseen_.erase(found.path);
    describer_.keep(found);
    return ledger_.next();
  }

  Status finish() {
    if (ledger_.current()) return changed(ledger_.current()->entry.path);
    if (!unseen_.empty()) return changed(*unseen_.begin());
    return !first_glance_ || glance_.finish() == *first_glance_ ? Status() : changed("");
  }

 private:
  Failure changed(std::string_view path) const { return changed_while_read(scope_.top, path); }

  Result<bool> is_same(const Listed& listed, const Found& found) {
    if (listed.entry.kind == Kind::file) {
      if (!has_same_stamp(listed, found.status)) return false;
      return listed.settled ? true : has_same_content(found);
    }
    std::optional<Entry> entry = TRY(describer_.describe(found));
    if (entry && entry->kind != Kind::symlink) entry->mtime = listed.entry.mtime;
    return entry == listed.entry;
  }

  // Only blocks of zeros may come and go: merely reading can turn a reserved range from a hole into data.
  Result<bool> has_same_content(const Found& found) {
    const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
    if (!opened) return false;
    BlockReader reader(opened->file, found.status.st_size);
    while (const std::optional<Block> block = TRY(reader.next())) {
      TRY(context_.carry_on());
      if (block->hash == Digest()) continue;
      TRY(skip_zeros());
      const std::optional<Block>& listed = ledger_.block();
      if (!listed || listed->index != block->index || listed->hash != block->hash) return false;
      TRY(ledger_.next_block());
    }
    TRY(skip_zeros());
    return !ledger_.block();
  }

  Status skip_zeros() {
    while (ledger_.block() && ledger_.block()->hash == Digest()) TRY(ledger_.next_block());
    return {};
  }

  const Context& context_;
  const Scope& scope_;
  LedgerReader ledger_;
  Describer describer_;
  std::set<std::string> unseen_;
  std::optional<Digest> first_glance_;
  Sha256 glance_;
};

}  // namespace

// Blocks of zeros are left out, because reading can turn a reserved range from a hole into data.
void ReadHash::add(const Block& block) {
  if (block.hash != Digest()) hash_.update(text("{} {}\n", block.index, block.hash.str()));
}

Result<bool> ReadHash::matches(const Context& context, const File& file, int64_t size) {
  // Bytes that were cut off read as zeros both times.
  if (TRY(file.status()).st_size < size) return false;
  ReadHash again;
  BlockReader reader(file, size);
  while (const std::optional<Block> block = TRY(reader.next())) {
    TRY(context.carry_on());
    again.add(*block);
  }
  return TRY(file.status()).st_size >= size && again.hash_.finish() == hash_.finish();
}

Result<std::optional<OpenFile>> steady_copy(const Context& context, const File& file,
                                            const std::function<Status()>& at_that_moment) {
  Fd memory(::memfd_create("rehome-steady-copy", MFD_CLOEXEC));
  if (!memory) return os_error(errno, "cannot copy", file.path().native());
  File copy(std::move(memory), file.path());
  for (int tries = 0; tries < most_tries; ++tries) {
    const struct stat status = TRY(file.status());
    if (status.st_size > largest_steady_copy) break;
    ReadHash hash;
    TRY(copy_blocks(file, status.st_size, copy, hash));
    TRY(at_that_moment());
    if (TRY(hash.matches(context, file, status.st_size))) return OpenFile{std::move(copy), status};
    std::this_thread::sleep_for(between_tries);
  }
  return std::nullopt;
}

Result<Digest> glance_at(const Context& context, const Scope& scope) {
  Sha256 glance;
  TRY(walk(context, scope, [&](const Found& found) {
    add_to_glance(glance, found);
    return Status();
  }));
  return glance.finish();
}

Status confirm_unchanged(const Context& context, const Scope& scope, const std::optional<Digest>& glance,
                         const LedgerDraft& scanned) {
  LedgerReader ledger = TRY(LedgerReader::open_draft(scanned));
  Rechecker rechecker(context, scope, std::move(ledger), glance);
  TRY(walk(context, scope, [&](const Found& found) { return rechecker.visit(found); }));
  return rechecker.finish();
}

}  // namespace rehome::archiving
