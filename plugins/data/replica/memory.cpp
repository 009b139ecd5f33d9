#include "plugins/data/replica/memory.h"

#include "plugins/data/replica/staging.h"
#include "sdk/internal/os/boot.h"

namespace rehome::replica {

// Empty when the file is absent. A power loss can keep a write and lose its time, so no stamp outlasts a
// boot.
Result<std::string> Memory::stamp_of_staged(const Database& database) const {
  const std::optional<struct stat> found = TRY(inspect(staged_file(request_.staging, database.path)));
  if (!found) return "";
  std::string stamp = boot_;
  for (const int64_t number : stamp_of(found)) stamp += text(" {}", number);
  return stamp;
}

Status Memory::recall() {
  boot_ = TRY(boot_id());
  TRY(make_directories(request_.memory));
  const Path file = applied_state_file(request_.memory);
  RoundState state;
  if (request_.round.base && request_.seed.empty()) state = TRY(load_state(file)).value_or(RoundState());
  TRY(forget_all_but(request_.memory, state.databases.empty() ? Path() : file, state));
  // Any other round may have been cut short within the clock tick of the stamps.
  const bool leads_here = state.round == request_.round.base || state.round == request_.round.id;
  for (const Database& database : request_.round.databases) {
    const std::string stamp = TRY(stamp_of_staged(database));
    const auto known = state.databases.find(database.path);
    if (stamp.empty()) {
      editors_.try_emplace(database.path, HashTree(), database.size, hashes_);
    } else if (leads_here && known != state.databases.end() && known->second.stamp == stamp) {
      editors_.try_emplace(database.path, std::move(known->second.tree), database.size, hashes_);
    }
  }
  return {};
}

Status Memory::note(const Database& database, const Run& run) {
  const auto editor = editors_.find(database.path);
  if (editor == editors_.end()) return {};
  const int64_t end = run.offset + std::ssize(run.bytes);
  const auto is_boundary = [](int64_t offset) { return offset == start_of_block(block_at(offset)); };
  if (is_boundary(run.offset) && (is_boundary(end) || end == database.size)) {
    return editor->second.set(block_at(run.offset), hash_each(run.bytes, block_size));
  }
  editors_.erase(editor);
  return {};
}

Result<HashTree> Memory::finish_tree(const Context& context, const Database& database, Scanner& scanner) {
  const Place place = TRY(Place::of(staged_file(request_.staging, database.path)));
  const std::optional<Image> image = TRY(Image::open(context, place));
  if (!image) return waiting(Code::not_found, "the database {} is missing", database.path);
  const auto [entry, unknown] = editors_.try_emplace(database.path, HashTree(), image->size(), hashes_);
  TreeEditor& editor = entry->second;
  if (unknown) {
    TRY(scanner.scan(*image,
                     [&](const Chunk& chunk) { return editor.set(block_at(chunk.offset), chunk.hashes); }));
  } else {
    // Cutting the file may have shortened its last block.
    const int64_t last = block_at(database.size);
    const std::string rest = TRY(read_part(image->file(), start_of_block(last), block_size));
    if (!rest.empty() && start_of_block(last) < database.size) TRY(editor.set(last, sha256(rest).bytes()));
  }
  return editor.finish();
}

Result<std::vector<Digest>> Memory::commit(Context& context) {
  Scanner scanner(context, request_.host);
  RoundState state{request_.round.id};
  std::vector<Digest> digests;
  for (const Database& database : request_.round.databases) {
    KnownDatabase known{database, {}, TRY(stamp_of_staged(database))};
    known.tree = TRY(finish_tree(context, database, scanner));
    known.database.size = known.tree.image_size;
    known.database.digest = TRY(known.tree.digest());
    if (known.database.digest != database.digest) state.round.reset();
    digests.push_back(known.database.digest);
    state.databases[database.path] = std::move(known);
  }
  TRY(save_state(applied_state_file(request_.memory), state, hashes_));
  TRY(context.fault_point("replica.remembered"));
  return digests;
}

}  // namespace rehome::replica
