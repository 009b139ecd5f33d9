#include "plugins/data/archive/steady_read.h"

#include <sys/mman.h>

#include <cerrno>
#include <thread>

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

}  // namespace rehome::archiving
