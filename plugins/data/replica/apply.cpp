#include "plugins/data/replica/apply.h"

#include <fcntl.h>

#include <cerrno>
#include <map>
#include <set>

#include "plugins/data/replica/memory.h"
#include "plugins/data/replica/runs.h"
#include "plugins/data/replica/seed.h"
#include "plugins/data/replica/staging.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/trickle.h"
#include "plugins/lib/transfer/progress.h"

namespace rehome::replica {
namespace {

// Every block past a database's former end is sent, in order, so a staged file never has a gap.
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

// A staged file that has been linked into a tree may by now be an app's live database, so it is never
// written again. It also has the app's mode, which may be read-only.
Result<File> open_for_writing(const Path& file) {
  if (const std::optional<struct stat> found = TRY(inspect(file))) {
    if (found->st_nlink > 1) TRY(replace_with_copy(file));
    if ((found->st_mode & S_IWUSR) == 0 && ::chmod(file.c_str(), private_file) != 0) {
      return os_error(errno, "cannot set the mode of", file.native());
    }
  }
  return File::open(file, O_WRONLY | O_CREAT | O_NOFOLLOW);
}

// A round's runs come database by database, so one file is open at a time.
class RunWriter {
 public:
  RunWriter(Context& context, const ApplyRequest& request, Memory* memory)
      : staging_(request.staging),
        memory_(memory),
        progress_(context, request.host),
        reserve_(request.staging, request.reserve) {
    for (const Database& database : request.round.databases) databases_[database.path.native()] = &database;
  }

  Status write_segment(std::string_view segment) {
    return for_each_run(segment, [this](const Run& run) { return write(run); });
  }

  Status sync() {
    TRY(trickle_.finish());
    return file_ ? file_->sync() : Status();
  }

 private:
  Status write(const Run& run) {
    if (!database_ || database_->path.native() != run.path) TRY(turn_to(run.path));
    if (run.offset < 0 || run.offset > database_->size - std::ssize(run.bytes)) {
      return failure(Code::corrupt, "a page segment reaches beyond the end of {}", database_->path);
    }
    if (run.offset > file_size_) return lacks_earlier_round(*database_);
    TRY(reserve_.admit(std::max<int64_t>(0, run.offset + std::ssize(run.bytes) - file_size_)));
    TRY(trickle_.write_at(*file_, run.offset, run.bytes));
    if (memory_) TRY(memory_->note(*database_, run));
    file_size_ = std::max(file_size_, run.offset + std::ssize(run.bytes));
    progress_.advance(std::ssize(run.bytes));
    return {};
  }

  Status turn_to(std::string_view path) {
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
  Memory* memory_;
  ProgressMeter progress_;
  DiskReserve reserve_;
  std::map<std::string_view, const Database*> databases_;
  const Database* database_ = nullptr;
  std::optional<File> file_;
  int64_t file_size_ = 0;
  Trickle trickle_;
};

Status write_segments(Context& context, const Key& key, const ApplyRequest& request, Memory* memory) {
  RunWriter writer(context, request, memory);
  TRY(receive_segments(context, key, request.store, request.round.database_segments,
                       [&](std::string_view segment) { return writer.write_segment(segment); }));
  TRY(writer.sync());
  return context.fault_point("replica.written");
}

Status cut_to_size(const Path& file, const Database& database) {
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

Status write_round(Context& context, const Key& key, const ApplyRequest& request, Memory* memory) {
  if (!request.round.database_segments.empty()) TRY(write_segments(context, key, request, memory));
  for (const Database& database : request.round.databases) {
    TRY(cut_to_size(staged_file(request.staging, database.path), database));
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
  std::optional<Memory> memory;
  if (!request.memory.empty()) TRY(memory.emplace(request).recall());
  if (!seeded) TRY(write_round(context, key, request, memory ? &*memory : nullptr));
  TRY(drop_all_but(staged, request.staging));
  TRY(sync_directory(request.staging));
  if (memory) staged.digests = TRY(memory->commit(context));
  return staged;
}

}  // namespace rehome::replica
