#include "plugins/data/replica/round_state.h"

#include <fcntl.h>
#include <unistd.h>

#include "plugins/lib/files/bytes.h"
#include "sdk/internal/store/document.h"

namespace rehome::replica {
namespace {

struct StoredTree {
  Database database;
  std::string file;
  int64_t offset = 0;
  int64_t blocks = 0;
  int64_t patches = 0;
  std::string stamp;
  REHOME_FIELDS(database, file, offset, blocks, patches, stamp)
};

// The document at the start of a state file. A NUL and the patches follow it in the same file, so that a
// small round saves its state in one write.
struct Index {
  static constexpr int64_t format = 2;
  std::optional<RoundId> round;
  std::vector<StoredTree> trees;
  REHOME_FIELDS(round, trees)
};

// The document of format 1, whose hash file holds only level 0.
struct FlatIndex {
  static constexpr int64_t format = 1;
  std::vector<Database> databases;
  REHOME_FIELDS(databases)
};

constexpr size_t index_width = 7;
constexpr size_t patch_size = 1 + index_width + Digest::size;
constexpr size_t largest_state = size_t{1} << 30U;

// Opens each hash file once, however many trees it holds.
class HashFiles {
 public:
  explicit HashFiles(Path directory) : directory_(std::move(directory)) {}

  // Returns null if the file is absent or shorter than `least_size`.
  Result<std::shared_ptr<const File>> open(const std::string& name, int64_t least_size) {
    std::shared_ptr<const File>& file = open_[name];
    if (!file && !TRY(is_present(directory_ / name))) return nullptr;
    if (!file) file = std::make_shared<File>(TRY(File::open(directory_ / name, O_RDONLY)));
    return TRY(file->status()).st_size < least_size ? nullptr : file;
  }

 private:
  Path directory_;
  std::map<std::string, std::shared_ptr<const File>> open_;
};

void append_patches(std::string& bytes, const HashTree& tree) {
  for (const auto& [node, hash] : tree.patches) {
    append_big_endian(bytes, node.first, 1);
    append_big_endian(bytes, static_cast<uint64_t>(node.second), index_width);
    bytes += hash.bytes();
  }
}

Result<std::optional<HashTree>> load_tree(const StoredTree& stored, HashFiles& files,
                                          std::string_view& patches) {
  if (static_cast<size_t>(stored.patches) > patches.size() / patch_size) return std::nullopt;
  HashTree tree{stored.database.size, nullptr, stored.offset, stored.blocks};
  if (stored.blocks > 0) {
    tree.file = TRY(files.open(stored.file, stored.offset + HashTree::stored_size(stored.blocks)));
    if (!tree.file) return std::nullopt;
  }
  for (int64_t count = 0; count < stored.patches; ++count, patches.remove_prefix(patch_size)) {
    const HashTree::Node node(big_endian(patches.substr(0, 1)), big_endian(patches.substr(1, index_width)));
    Digest& hash = tree.patches.emplace_hint(tree.patches.end(), node, Digest())->second;
    patches.copy(hash.raw.data(), Digest::size, 1 + index_width);
  }
  if (TRY(tree.digest()) != stored.database.digest) return std::nullopt;
  return tree;
}

Result<std::optional<RoundState>> load_flat_state(const Path& state_dir, const RoundId& round) {
  Result<std::optional<FlatIndex>> loaded = load_document<FlatIndex>(state_dir / text("{}.json", round));
  if (failed_with(loaded, Code::corrupt)) return std::nullopt;
  const std::optional<FlatIndex> index = TRY(std::move(loaded));
  if (!index) return std::nullopt;
  HashFiles files(state_dir);
  RoundState state{round};
  int64_t offset = 0;
  for (const Database& database : index->databases) {
    const int64_t blocks = blocks_in(database.size);
    const int64_t end = offset + blocks * int64_t{Digest::size};
    const HashTree tree{database.size, TRY(files.open(text("{}.hashes", round), end)), offset, blocks, {},
                        true};
    if (!tree.file) return std::nullopt;
    state.databases[database.path] = {database, tree};
    offset = end;
  }
  return state;
}

}  // namespace

const KnownDatabase* RoundState::find(const Path& path) const {
  const auto found = databases.find(path);
  return found == databases.end() ? nullptr : &found->second;
}

Path sent_state_file(const Path& state_dir, const RoundId& round) {
  return state_dir / text("{}.state", round);
}

Path applied_state_file(const Path& memory) { return memory / "applied.state"; }

Result<std::optional<RoundState>> load_state(const Path& file) {
  const std::string bytes = TRY(read_if_present(file, largest_state)).value_or("");
  const size_t end = bytes.find('\0');
  if (end == std::string::npos) return std::nullopt;
  const Result<Index> index = from_document<Index>(std::string_view(bytes).substr(0, end), file.native());
  if (!index) return std::nullopt;
  std::string_view patches = std::string_view(bytes).substr(end + 1);
  HashFiles files(file.parent_path());
  RoundState state{index->round};
  for (const StoredTree& stored : index->trees) {
    std::optional<HashTree> tree = TRY(load_tree(stored, files, patches));
    if (!tree) return std::nullopt;
    state.databases[stored.database.path] = {stored.database, std::move(*tree), stored.stamp};
  }
  return state;
}

Result<std::optional<RoundState>> load_sent_state(const Path& state_dir, const RoundId& round) {
  std::optional<RoundState> state = TRY(load_state(sent_state_file(state_dir, round)));
  if (state) return state;
  return load_flat_state(state_dir, round);
}

Status save_state(const Path& file, const RoundState& state, const HashFile& written) {
  Index index{state.round};
  std::string patches;
  for (const auto& [path, known] : state.databases) {
    const HashTree& tree = known.tree;
    index.trees.push_back({known.database, tree.file ? tree.file->path().filename() : "", tree.offset,
                           tree.stored_blocks, std::ssize(tree.patches), known.stamp});
    append_patches(patches, tree);
  }
  TRY(written.sync());
  return write_durably(file, to_document(index) + '\0' + patches);
}

Status remove_other_states(const Path& directory, const Path& file, const RoundState& state) {
  std::set<Path> kept{file.filename(), file.filename().replace_extension(".json")};
  for (const auto& [path, known] : state.databases) {
    if (known.tree.file) kept.insert(known.tree.file->path().filename());
  }
  for (const std::string& name : TRY(list_directory(directory))) {
    const Path other = directory / name;
    if (!kept.contains(name) && ::unlink(other.c_str()) != 0) TRY(remove_durably(other));
  }
  return {};
}

}  // namespace rehome::replica
