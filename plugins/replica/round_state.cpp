#include "plugins/replica/round_state.h"

#include <fcntl.h>

#include <algorithm>

#include "plugins/replica/place.h"
#include "plugins/replica/tree.h"
#include "sdk/support/document.h"

namespace rehome::replica {
namespace {

struct Index {
  static constexpr int64_t format = 1;
  std::vector<Database> databases;
  REHOME_FIELDS(databases)
};

constexpr int64_t hash_size = Digest::size;

Path index_file(const Path& state_dir, const RoundId& round) { return state_dir / text("{}.json", round); }
Path hashes_file(const Path& state_dir, const RoundId& round) { return state_dir / text("{}.hashes", round); }

int64_t blocks_in(int64_t size) { return (size + int64_t{block_size} - 1) / int64_t{block_size}; }

}  // namespace

Result<BaseRound> BaseRound::load(const Path& state_dir, const RoundId& round) {
  const Failure unknown = failure(
      Code::not_found, "this box no longer knows the pages of round {}; a full round is needed", round);
  Result<std::optional<Index>> loaded = load_document<Index>(index_file(state_dir, round));
  if (failed_with(loaded, Code::corrupt)) return unknown;
  const std::optional<Index> index = TRY(std::move(loaded));
  if (!index || !TRY(is_present(hashes_file(state_dir, round)))) return unknown;

  BaseRound base;
  base.hashes_ = TRY(File::open(hashes_file(state_dir, round), O_RDONLY));
  int64_t blocks = 0;
  for (const Database& database : index->databases) {
    base.entries_[database.path.native()] = {database, blocks};
    blocks += blocks_in(database.size);
  }
  if (TRY(base.hashes_->status()).st_size != blocks * hash_size) return unknown;
  return base;
}

const Database* BaseRound::find(const Path& path) const {
  const auto entry = entries_.find(path.native());
  return entry == entries_.end() ? nullptr : &entry->second.database;
}

Result<std::string> BaseRound::hashes(const Path& path, int64_t offset, size_t count) const {
  const auto entry = entries_.find(path.native());
  if (entry == entries_.end() || offset >= entry->second.database.size) return "";
  const auto left = static_cast<size_t>(blocks_in(entry->second.database.size - offset));
  return read_part(*hashes_, (entry->second.first_block + blocks_in(offset)) * hash_size,
                   std::min(count, left) * Digest::size);
}

Result<NewRound> NewRound::begin(const Path& state_dir, const RoundId& round,
                                 const std::optional<RoundId>& base) {
  if (round == base) return failure(Code::invalid, "round {} cannot be its own base", round);
  TRY(make_directories(state_dir));
  for (const std::string& name : TRY(list_directory(state_dir))) {
    const Path file = state_dir / name;
    const bool needed =
        base && (file == index_file(state_dir, *base) || file == hashes_file(state_dir, *base));
    if (!needed) TRY(remove_durably(file));
  }
  File hashes = TRY(File::open(hashes_file(state_dir, round), O_WRONLY | O_CREAT | O_EXCL));
  return NewRound(std::move(hashes), index_file(state_dir, round));
}

Status NewRound::add_hashes(std::string_view hashes) {
  TRY(hashes_.write_at(written_, hashes));
  written_ += std::ssize(hashes);
  return {};
}

Status NewRound::commit(const std::vector<Database>& databases) const {
  TRY(hashes_.sync());
  return save_document(index_, Index{databases});
}

}  // namespace rehome::replica
