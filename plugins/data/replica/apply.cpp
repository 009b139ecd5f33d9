// replica.apply. The staging directory has one file for each database, named by the hash of the database's
// path.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <set>

#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/image.h"
#include "plugins/data/replica/image_scanner.h"
#include "plugins/data/replica/page_segment.h"
#include "plugins/data/replica/round_state.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/syncing_writer.h"
#include "plugins/lib/transfer/progress.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/os/system_info.h"

namespace rehome::replica {
namespace {

Path staged_file(const Path& staging, const Path& database) {
  return staging / text("{}.db", sha256(database.native()));
}

constexpr int64_t copy_step = int64_t{64} << 20U;

// Copies the database file with copy_file_range, which shares extents where the file system can. Returns the
// number of bytes copied, which may be zero.
Result<int64_t> copy_in_kernel(const Context& context, const Image& image, const File& copy) {
  off64_t from = 0;
  off64_t to = 0;
  while (to < image.size()) {
    TRY(context.check_not_cancelled());
    const auto size = static_cast<size_t>(std::min(copy_step, image.size() - to));
    if (::copy_file_range(image.file().fd(), &from, copy.fd(), &to, size, 0) <= 0) break;
    // Start write-back now, so that the disk works during the next step. Errors show in the final sync.
    ::sync_file_range(copy.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  return to;
}

Status copy_image(const Context& context, const Image& image, const Path& path) {
  const File copy = TRY(File::open(path, O_WRONLY | O_CREAT | O_EXCL));
  BlockSet rest = image.logged_blocks();
  rest.add_from(TRY(copy_in_kernel(context, image, copy)));
  std::string bytes;
  for (const Extent extent : rest.extents(image.size())) {
    TRY(context.check_not_cancelled());
    bytes.resize(static_cast<size_t>(extent.size));
    TRY(image.read(extent.offset, bytes));
    TRY(copy.write_at(extent.offset, bytes));
  }
  return copy.sync();
}

// Fills the empty staging directory with the images of the round's databases from `request.seed`, a directory
// on this box.
Status copy_seed(Context& context, const ApplyRequest& request) {
  for (const Database& database : request.round.databases) {
    const DatabaseLocation location = TRY(DatabaseLocation::find(request.seed, database.path));
    const std::optional<Image> image = TRY(Image::open(context, location));
    if (!image) return failure(Code::corrupt, "this box's own copy lacks the database {}", database.path);
    TRY(copy_image(context, *image, staged_file(request.staging, database.path)));
    TRY(require_unchanged(location, image->stamp()));
  }
  return context.fault_point("replica.seeded");
}

// Keeps the hash trees of the staged files up to date from the bytes that a round writes, so that the files
// need not be read again. The trees are stored in the directory `request.memory`.
class StagedHashes {
 public:
  explicit StagedHashes(const ApplyRequest& request) : request_(request), hashes_(request.memory) {}
  StagedHashes(const StagedHashes&) = delete;
  StagedHashes& operator=(const StagedHashes&) = delete;

  // Loads the stored trees. Call it before the round writes anything.
  Status load();
  // Call it for each run that is written.
  Status update(const Database& database, const PageRun& run);
  // Saves the trees, and returns the digests in the order of the round's databases. The staged files must be
  // complete and synced.
  Result<std::vector<Digest>> commit(Context& context);

 private:
  Result<std::string> stamp_of_staged(const Database& database) const;
  Result<HashTree> finish_tree(const Context& context, const Database& database, ImageScanner& scanner);

  const ApplyRequest& request_;
  std::string boot_;
  HashFile hashes_;
  // Only for the files whose earlier content is known. The others are hashed in full.
  std::map<Path, TreeEditor> editors_;
};

// Returns an empty string if the file is absent. The stamp includes the boot id, because a power loss can
// keep a write and lose its timestamp.
Result<std::string> StagedHashes::stamp_of_staged(const Database& database) const {
  const std::optional<struct stat> found = TRY(inspect(staged_file(request_.staging, database.path)));
  if (!found) return "";
  std::string stamp = boot_;
  for (const int64_t number : stamp_of(found)) stamp += text(" {}", number);
  return stamp;
}

Status StagedHashes::load() {
  boot_ = TRY(boot_id());
  TRY(make_directories(request_.memory));
  const Path file = applied_state_file(request_.memory);
  RoundState state;
  if (request_.round.base && request_.seed.empty()) state = TRY(load_state(file)).value_or(RoundState());
  TRY(remove_other_states(request_.memory, state.databases.empty() ? Path() : file, state));
  // Trust the stamps only if they are of this round or its base. Another round may have been interrupted
  // within the same clock tick as the stamps were taken.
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

Status StagedHashes::update(const Database& database, const PageRun& run) {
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

Result<HashTree> StagedHashes::finish_tree(const Context& context, const Database& database,
                                           ImageScanner& scanner) {
  const DatabaseLocation location = TRY(DatabaseLocation::of(staged_file(request_.staging, database.path)));
  const std::optional<Image> image = TRY(Image::open(context, location));
  if (!image) return waiting(Code::not_found, "the database {} is missing", database.path);
  const auto [entry, unknown] = editors_.try_emplace(database.path, HashTree(), image->size(), hashes_);
  TreeEditor& editor = entry->second;
  if (unknown) {
    TRY(scanner.scan(*image,
                     [&](const Chunk& chunk) { return editor.set(block_at(chunk.offset), chunk.hashes); }));
  } else {
    // Truncating the file may have shortened its last block.
    const int64_t last = block_at(database.size);
    const std::string rest = TRY(read_part(image->file(), start_of_block(last), block_size));
    if (!rest.empty() && start_of_block(last) < database.size) TRY(editor.set(last, sha256(rest).bytes()));
  }
  return editor.finish();
}

Result<std::vector<Digest>> StagedHashes::commit(Context& context) {
  ImageScanner scanner(context, request_.host);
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

// A sender sends every block past a database's former end, in order. So a gap in a staged file means that a
// round is missing.
Failure lacks_earlier_round(const Database& database) {
  return failure(Code::corrupt, "the staged copy of {} lacks an earlier round", database.path);
}

Status replace_with_copy(const Path& file) {
  const Path copy = temporary_of(file);
  TRY(remove_durably(copy));
  std::error_code error;
  std::filesystem::copy_file(file, copy, error);
  if (error) return os_error(error.value(), "cannot copy", file.native());
  TRY(TRY(File::open(copy, O_RDONLY)).sync());
  if (::rename(copy.c_str(), file.c_str()) != 0) return os_error(errno, "cannot replace", file.native());
  return {};
}

// A staged file that has been hard-linked into a tree may by now be an app's live database, so it is replaced
// with a copy and never written again. It also has the app's mode, which may be read-only.
Result<File> open_for_writing(const Path& file) {
  if (const std::optional<struct stat> found = TRY(inspect(file))) {
    if (found->st_nlink > 1) TRY(replace_with_copy(file));
    if ((found->st_mode & S_IWUSR) == 0 && ::chmod(file.c_str(), private_file) != 0) {
      return os_error(errno, "cannot set the mode of", file.native());
    }
  }
  return File::open(file, O_WRONLY | O_CREAT | O_NOFOLLOW);
}

// Writes a round's runs to the staged files. The runs are grouped by database, so one file is open at a time.
class RunWriter {
 public:
  RunWriter(Context& context, const ApplyRequest& request, StagedHashes* staged_hashes)
      : staging_(request.staging),
        staged_hashes_(staged_hashes),
        progress_(context, request.host),
        reserve_(request.staging, request.reserve) {
    for (const Database& database : request.round.databases) databases_[database.path.native()] = &database;
  }

  Status write_segment(std::string_view segment) {
    return for_each_run(segment, [this](const PageRun& run) { return write(run); });
  }

  Status sync() {
    TRY(syncing_writer_.finish());
    return file_ ? file_->sync() : Status();
  }

 private:
  Status write(const PageRun& run) {
    if (!database_ || database_->path.native() != run.path) TRY(switch_to(run.path));
    if (run.offset < 0 || run.offset > database_->size - std::ssize(run.bytes)) {
      return failure(Code::corrupt, "a page segment reaches beyond the end of {}", database_->path);
    }
    if (run.offset > file_size_) return lacks_earlier_round(*database_);
    TRY(reserve_.admit(std::max<int64_t>(0, run.offset + std::ssize(run.bytes) - file_size_)));
    TRY(syncing_writer_.write_at(*file_, run.offset, run.bytes));
    if (staged_hashes_) TRY(staged_hashes_->update(*database_, run));
    file_size_ = std::max(file_size_, run.offset + std::ssize(run.bytes));
    progress_.advance(std::ssize(run.bytes));
    return {};
  }

  Status switch_to(std::string_view path) {
    const auto listed = databases_.find(path);
    if (listed == databases_.end()) {
      return failure(Code::corrupt, "a page segment holds a database that its round does not list");
    }
    TRY(sync());
    database_ = listed->second;
    file_ = TRY(open_for_writing(staged_file(staging_, database_->path)));
    file_size_ = TRY(file_->status()).st_size;
    return {};
  }

  Path staging_;
  StagedHashes* staged_hashes_;
  ProgressMeter progress_;
  DiskReserve reserve_;
  std::map<std::string_view, const Database*> databases_;
  const Database* database_ = nullptr;
  std::optional<File> file_;
  int64_t file_size_ = 0;
  SyncingWriter syncing_writer_;
};

Status write_segments(Context& context, const Key& key, const ApplyRequest& request,
                      StagedHashes* staged_hashes) {
  RunWriter writer(context, request, staged_hashes);
  TRY(receive_segments(context, key, request.store, request.round.database_segments,
                       [&](std::string_view segment) { return writer.write_segment(segment); }));
  TRY(writer.sync());
  return context.fault_point("replica.written");
}

Status truncate_to_size(const Path& file, const Database& database) {
  const std::optional<struct stat> found = TRY(inspect(file));
  if ((found ? found->st_size : 0) < database.size) return lacks_earlier_round(database);
  if (found && found->st_size == database.size) return {};
  const File open = TRY(open_for_writing(file));
  TRY(open.resize(database.size));
  return open.sync();
}

Status drop_all_but(const DatabaseFiles& staged, const Path& staging) {
  std::set<Path> kept;
  for (const DatabaseFile& database : staged.databases) kept.insert(database.file.filename());
  for (const std::string& name : TRY(list_directory(staging))) {
    if (!kept.contains(name)) TRY(remove_durably(staging / name));
  }
  return {};
}

Status write_round(Context& context, const Key& key, const ApplyRequest& request,
                   StagedHashes* staged_hashes) {
  if (!request.round.database_segments.empty()) TRY(write_segments(context, key, request, staged_hashes));
  for (const Database& database : request.round.databases) {
    TRY(truncate_to_size(staged_file(request.staging, database.path), database));
  }
  return {};
}

}  // namespace

Result<DatabaseFiles> apply_round(Context& context, const Key& key, const ApplyRequest& request) {
  DatabaseFiles staged;
  for (const Database& database : request.round.databases) {
    staged.databases.push_back({database.path, staged_file(request.staging, database.path)});
  }
  TRY(make_directories(request.staging));
  const bool seeded = !request.seed.empty();
  if (seeded || !request.round.base) TRY(drop_all_but({}, request.staging));
  if (seeded) TRY(copy_seed(context, request));
  std::optional<StagedHashes> staged_hashes;
  if (!request.memory.empty()) TRY(staged_hashes.emplace(request).load());
  if (!seeded) TRY(write_round(context, key, request, staged_hashes ? &*staged_hashes : nullptr));
  TRY(drop_all_but(staged, request.staging));
  TRY(sync_directory(request.staging));
  if (staged_hashes) staged.digests = TRY(staged_hashes->commit(context));
  return staged;
}

}  // namespace rehome::replica
