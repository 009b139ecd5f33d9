#include "plugins/features/builds/build_cache.h"

#include <fcntl.h>

#include <algorithm>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/transfer/segments.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/crypto/signing.h"

namespace rehome::builds {
namespace {

constexpr const char* manifest_name = ".manifest.json";
constexpr mode_t program_mode = 0755;
constexpr Duration refusal_stands_for = 1min;

Status check_signature(const Manifest& manifest, const App& app, const Build& build) {
  if (manifest.app != app.name || manifest.build != build)
    return failure(Code::corrupt, "it is not the build that was published under that version");
  if (!is_signed_by(manifest.key, manifest.signed_text(), manifest.signature))
    return failure(Code::corrupt, "it is unsigned, or was altered after it was signed");
  if (std::ranges::count(app.builds.value_or(BuildSource()).trust, manifest.key) > 0) return {};
  return failure(Code::forbidden, "it is signed by {}, which the app's `builds.trust` does not list",
                 manifest.key);
}

Result<Digest> digest_of(const File& file) {
  Sha256 hash;
  std::string piece(size_t{1} << 20U, '\0');
  for (int64_t offset = 0;;) {
    const size_t count = TRY(file.read_at(offset, piece));
    if (count == 0) return hash.finish();
    hash.update({piece.data(), count});
    offset += static_cast<int64_t>(count);
  }
}

Status download(Call& call, const Key& key, const Manifest& manifest, const Path& path) {
  TRY(DiskReserve(path.parent_path(), call.box().reserve_bytes).admit(manifest.size));
  const File file = TRY(File::open(path, O_WRONLY | O_CREAT | O_EXCL));
  const Failure altered = failure(Code::corrupt, "its bytes are not those that were signed");
  Sha256 hash;
  int64_t size = 0;
  TRY(receive_segments(call, key, "", manifest.segments, [&](std::string_view piece) -> Status {
    if (size + std::ssize(piece) > manifest.size) return altered;
    hash.update(piece);
    return file.write_at(std::exchange(size, size + std::ssize(piece)), piece);
  }));
  if (hash.finish() != manifest.sha256) return altered;
  if (::fchmod(file.fd(), program_mode) != 0) return os_error(errno, "cannot set the mode of", path.native());
  return file.sync();
}

Status fetch(Call& call, const Key& key, const App& app, const Build& build, const Path& program) {
  const Manifest manifest = TRY(Catalogue(call, key).manifest(app.name, build.version));
  TRY(check_signature(manifest, app, build));
  const Path folder = program.parent_path();
  const Path incoming = folder.parent_path() / ".incoming";
  TRY(remove_durably(incoming));
  TRY(make_directories(incoming, passable_directory));
  if (Status fetched = download(call, key, manifest, incoming / program.filename()); !fetched) {
    TRY(remove_durably(incoming));
    return fetched;
  }
  TRY(save_document(incoming / manifest_name, manifest));
  TRY(remove_durably(folder));
  TRY(rename_durably(incoming, folder));
  return call.fault_point("builds.staged");
}

Result<FileLock> lock_app(const BoxInfo& box, const AppName& app) {
  const Path folder = Disk(box.data_dir).builds_of(app);
  TRY(make_directories(folder, passable_directory));
  return FileLock::take(folder / ".lock");
}

}  // namespace

Path BuildCache::path_of(const BoxInfo& box, const AppName& app, const Build& build) {
  return Disk(box.data_dir).builds_of(app) / build.version.str() / app.str();
}

bool BuildCache::has(const BoxInfo& box, const App& app, const Build& build) {
  const Path program = path_of(box, app.name, build);
  const std::optional<Manifest> manifest =
      load_document<Manifest>(program.parent_path() / manifest_name).value_or(std::nullopt);
  const Result<File> file = File::open(program, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const Result<struct stat> found = file.and_then([](const File& opened) { return opened.status(); });
  if (!manifest || !found || (found->st_mode & ACCESSPERMS) != program_mode ||
      !check_signature(*manifest, app, build)) {
    return false;
  }
  const std::string inode = text("{} {} {}.{} {}", found->st_ino, found->st_size, found->st_ctim.tv_sec,
                                 found->st_ctim.tv_nsec, manifest->sha256);
  if (const Lock lock(mutex_); hashed_[program] == inode) return true;
  if (digest_of(*file).value_or(Digest()) != manifest->sha256) return false;
  const Lock lock(mutex_);
  hashed_[program] = inode;
  return true;
}

Status BuildCache::stage(Call& call, const Key& key, const App& app, const Build& build) {
  if (has(call.box(), app, build)) return {};
  const Path program = path_of(call.box(), app.name, build);
  const std::vector<std::string> trust = app.builds.value_or(BuildSource()).trust;
  const FileLock app_lock = TRY(lock_app(call.box(), app.name));
  if (has(call.box(), app, build)) return {};
  if (const Lock lock(mutex_); refused_.contains(program)) {
    const Refusal& last = refused_.at(program);
    if (last.trust == trust && !last.until.passed()) return Failure(last.error);
  }
  Status fetched = fetch(call, key, app, build, program);
  if (fetched) {
    call.log(Level::info, text("build {} of app {} is staged", build.version, app.name));
    // Hash the program now, so that a start does not have to.
    if (has(call.box(), app, build)) return {};
    return waiting(Code::unavailable, "build {} cannot be staged: it does not read back", build.version);
  }
  Error& error = fetched.error();
  error.reason =
      text("build {} cannot be staged on box {}: {}", build.version, call.box().name, error.reason);
  const Lock lock(mutex_);
  if (error.outcome == Outcome::fail) refused_[program] = {trust, error, Deadline(refusal_stands_for)};
  return fetched;
}

Status BuildCache::prune(const BoxInfo& box, const AppName& app, const std::set<VersionName>& needed) {
  const FileLock app_lock = TRY(lock_app(box, app));
  const Path folder = Disk(box.data_dir).builds_of(app);
  std::set<std::string> unneeded;
  for (const std::string& name : TRY(list_directory(folder))) {
    if (const auto version = VersionName::parse(name); version && !needed.contains(*version))
      unneeded.insert(name);
  }
  // The lock is kept, so that no reservation begins amid the removals.
  const Lock lock(mutex_);
  if (reservations_[app] > 0) unneeded.clear();
  const std::set<std::string> before = std::exchange(unneeded_[app], unneeded);
  for (const std::string& name : unneeded) {
    if (before.contains(name)) TRY(remove_durably(folder / name));
  }
  return {};
}

BuildCache::Reservation::Reservation(BuildCache& cache, AppName app) : cache_(cache), app_(std::move(app)) {
  const Lock lock(cache_.mutex_);
  ++cache_.reservations_[app_];
  cache_.unneeded_.erase(app_);
}

BuildCache::Reservation::~Reservation() {
  const Lock lock(cache_.mutex_);
  --cache_.reservations_[app_];
}

}  // namespace rehome::builds
