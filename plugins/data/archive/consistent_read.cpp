#include "plugins/data/archive/consistent_read.h"

#include <sys/mman.h>

#include <cerrno>
#include <thread>

#include "plugins/data/archive/entry_reader.h"

namespace rehome::archiving {
namespace {

constexpr int64_t largest_memory_copy = int64_t{16} << 20U;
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

void add_metadata(Sha256& metadata_hash, const WalkEntry& found) {
  if (found.stays_behind()) return;
  const struct stat& status = found.status;
  FieldWriter line;
  line.text(found.path).number(status.st_mode).number(status.st_uid).number(status.st_gid);
  if (found.type == EntryType::file || found.type == EntryType::symlink) {
    const FileStamp stamp = stamp_of(status);
    line.number(stamp.inode)
        .number(stamp.ctime.seconds)
        .number(stamp.ctime.nanoseconds)
        .number(status.st_size);
  }
  metadata_hash.update(line.str());
}

// Compares a second walk with the file list that the scan wrote.
class Rechecker {
 public:
  Rechecker(const Context& context, const WalkScope& scope, FileListReader file_list,
            const std::optional<Digest>& hash_before)
      : context_(context),
        scope_(scope),
        file_list_(std::move(file_list)),
        entry_reader_(scope),
        unseen_(scope.databases),
        hash_before_(hash_before) {}

  Status visit(const WalkEntry& found) {
    if (found.stays_behind()) return {};
    if (hash_before_) add_metadata(metadata_hash_, found);
    if (!file_list_.current()) return changed(found.path);
    const std::string& expected = file_list_.current()->entry.path;
    if (expected != found.path) return changed(std::min(expected, found.path, comes_before));
    if (found.is_refused() || !TRY(is_same(*file_list_.current(), found))) return changed(found.path);
    if (found.type == EntryType::database) unseen_.erase(found.path);
    entry_reader_.keep(found);
    return file_list_.next();
  }

  Status finish() {
    if (file_list_.current()) return changed(file_list_.current()->entry.path);
    if (!unseen_.empty()) return changed(*unseen_.begin());
    return !hash_before_ || metadata_hash_.finish() == *hash_before_ ? Status() : changed("");
  }

 private:
  Failure changed(std::string_view path) const { return changed_while_read(scope_.top, path); }

  Result<bool> is_same(const ListedEntry& listed, const WalkEntry& found) {
    if (listed.entry.kind == Kind::file) {
      if (!has_same_stamp(listed, found.status)) return false;
      return listed.settled ? true : has_same_content(found);
    }
    std::optional<Entry> entry = TRY(entry_reader_.describe(found));
    if (entry && entry->kind != Kind::symlink) entry->mtime = listed.entry.mtime;
    return entry == listed.entry;
  }

  // Blocks of zeros are ignored, because merely reading can turn a preallocated range from a hole into data.
  Result<bool> has_same_content(const WalkEntry& found) {
    const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
    if (!opened) return false;
    BlockReader reader(opened->file, found.status.st_size);
    while (const std::optional<Block> block = TRY(reader.next())) {
      TRY(context_.check_not_cancelled());
      if (block->hash == Digest()) continue;
      TRY(skip_zeros());
      const std::optional<Block>& listed = file_list_.block();
      if (!listed || listed->index != block->index || listed->hash != block->hash) return false;
      TRY(file_list_.next_block());
    }
    TRY(skip_zeros());
    return !file_list_.block();
  }

  Status skip_zeros() {
    while (file_list_.block() && file_list_.block()->hash == Digest()) TRY(file_list_.next_block());
    return {};
  }

  const Context& context_;
  const WalkScope& scope_;
  FileListReader file_list_;
  EntryReader entry_reader_;
  std::set<std::string> unseen_;
  std::optional<Digest> hash_before_;
  Sha256 metadata_hash_;
};

}  // namespace

// Blocks of zeros are left out, because reading can turn a reserved range from a hole into data.
void ReadHash::add(const Block& block) {
  if (block.hash != Digest()) hash_.update(text("{} {}\n", block.index, block.hash.str()));
}

Result<bool> ReadHash::matches(const Context& context, const File& file, int64_t size) {
  // Check the size, because bytes that were truncated away read as zeros both times.
  if (TRY(file.status()).st_size < size) return false;
  ReadHash again;
  BlockReader reader(file, size);
  while (const std::optional<Block> block = TRY(reader.next())) {
    TRY(context.check_not_cancelled());
    again.add(*block);
  }
  return TRY(file.status()).st_size >= size && again.hash_.finish() == hash_.finish();
}

Result<std::optional<OpenFile>> consistent_copy(const Context& context, const File& file,
                                                const std::function<Status()>& between_reads) {
  Fd memory(::memfd_create("rehome-steady-copy", MFD_CLOEXEC));
  if (!memory) return os_error(errno, "cannot copy", file.path().native());
  File copy(std::move(memory), file.path());
  for (int tries = 0; tries < most_tries; ++tries) {
    const struct stat status = TRY(file.status());
    if (status.st_size > largest_memory_copy) break;
    ReadHash hash;
    TRY(copy_blocks(file, status.st_size, copy, hash));
    TRY(between_reads());
    if (TRY(hash.matches(context, file, status.st_size))) return OpenFile{std::move(copy), status};
    std::this_thread::sleep_for(between_tries);
  }
  return std::nullopt;
}

Result<Digest> hash_metadata(const Context& context, const WalkScope& scope) {
  Sha256 metadata_hash;
  TRY(walk(context, scope, [&](const WalkEntry& found) {
    add_metadata(metadata_hash, found);
    return Status();
  }));
  return metadata_hash.finish();
}

Status confirm_unchanged(const Context& context, const WalkScope& scope,
                         const std::optional<Digest>& metadata_hash, const FileListWriter& scanned) {
  FileListReader file_list = TRY(FileListReader::open_draft(scanned));
  Rechecker rechecker(context, scope, std::move(file_list), metadata_hash);
  TRY(walk(context, scope, [&](const WalkEntry& found) { return rechecker.visit(found); }));
  return rechecker.finish();
}

}  // namespace rehome::archiving
