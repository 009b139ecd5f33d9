// Keeps objects in a directory. This is the part to replace with your own database or service.
//
//   lock           Held for each change and each listing. It also marks the directory as a store.
//   objects/KEY    The object's version, followed by its bytes. A file here is replaced, and never edited.
//   incoming/      Objects that are still being written.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "rehome/typed.hpp"

namespace store {

using namespace rehome;

// A version is this many random hexadecimal digits, so it changes with every write.
constexpr size_t version_size = 32;
constexpr size_t chunk_size = size_t{64} << 10U;

// One version of an object. It stays readable when the object is replaced or removed.
struct Object {
  File file;
  std::string version;
  struct stat status;

  Status copy_to(const Call& call) const {
    std::string chunk(chunk_size, '\0');
    for (auto at = static_cast<int64_t>(version_size); call.streams().write && at < status.st_size;) {
      TRY(call.check_not_cancelled());
      const size_t count = TRY(file.read_at(at, chunk));
      if (count == 0) return failure(Code::corrupt, "{} was cut short", file.path());
      TRY(call.streams().write({chunk.data(), count}));
      at += static_cast<int64_t>(count);
    }
    return {};
  }
};

// Any number of threads and processes may use one directory. Boxes that share it must share flock(2) too.
class Directory {
 public:
  Directory(const Call& call, Path root) : call_(call), root_(std::move(root)) {}

  Status create() const {
    TRY(make_directories(root_ / "objects"));
    TRY(make_directories(root_ / "incoming"));
    TRY(File::open(root_ / "lock", O_WRONLY | O_CREAT));
    return sync_directory(root_);
  }

  // Returns nothing if the store is there and has no such object.
  Result<std::optional<Object>> find(const std::string& key) const {
    const Path path = root_ / "objects" / key;
    const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
      if (errno != ENOENT && errno != ENOTDIR) return os_error(errno, "cannot open", path.native());
      TRY(check_reachable());
      return std::nullopt;
    }
    Object object{File(Fd(fd), path), std::string(version_size, '\0'), {}};
    object.status = TRY(object.file.status());
    if (S_ISDIR(object.status.st_mode)) return std::nullopt;
    if (TRY(object.file.read_at(0, object.version)) != version_size)
      return failure(Code::corrupt, "{} has no version", path);
    return object;
  }

  // Stores the call's input stream, and returns the new version.
  Result<std::string> put(const PutRequest& request) const {
    TRY(check_reachable());
    remove_abandoned_drafts();
    const std::string version = random_hex(version_size / 2);
    const Path draft = root_ / "incoming" / version;
    const Status stored =
        write_draft(draft, version, request.reserve).and_then([&] { return publish(draft, request); });
    if (stored) return version;
    ::unlink(draft.c_str());
    // Code::not_found would tell the caller that an object is absent.
    Error error = stored.error();
    if (error.code == Code::not_found) error.code = Code::unavailable;
    return Failure(error);
  }

  Status remove(const std::string& key) const {
    const FileLock held = TRY(lock());
    if (!TRY(find(key))) return {};
    TRY(remove_durably(root_ / "objects" / key));
    // rmdir fails at the first folder that is not empty.
    Path folder = Path(key).parent_path();
    while (!folder.empty() && ::rmdir((root_ / "objects" / folder).c_str()) == 0)
      folder = folder.parent_path();
    return {};
  }

  Result<Listing> list(const std::string& prefix) const {
    const FileLock held = TRY(lock());
    Listing listing;
    // An object has nothing below it.
    if (!prefix.empty() && TRY(has_object_on_path(prefix))) return listing;
    TRY(collect(prefix, listing));
    std::ranges::sort(listing.objects, {}, &ListedObject::key);
    return listing;
  }

 private:
  // A store that is out of reach, such as one that is not mounted, must never look empty.
  Status check_reachable() const {
    if (TRY(is_present(root_ / "lock"))) return {};
    return waiting(Code::unavailable, "there is no store at {}; mount it, or run `rehome store create`",
                   root_);
  }

  Result<FileLock> lock() const {
    for (;; std::this_thread::sleep_for(1ms)) {
      TRY(check_reachable());
      TRY(call_.check_not_cancelled());
      Result<FileLock> taken = FileLock::try_take(root_ / "lock");
      if (!failed_with(taken, Code::conflict)) return taken;
    }
  }

  Status write_draft(const Path& draft, const std::string& version, int64_t reserve) const {
    const File file = TRY(File::open(draft, O_WRONLY | O_CREAT | O_EXCL));
    TRY(file.write_at(0, version));
    std::string chunk(chunk_size, '\0');
    for (auto at = static_cast<int64_t>(version_size); call_.streams().read;) {
      TRY(call_.check_not_cancelled());
      const size_t count = TRY(call_.streams().read(chunk));
      if (count == 0) break;
      std::error_code unknown;
      if (reserve > 0 &&
          std::filesystem::space(root_, unknown).available < static_cast<size_t>(reserve) + count)
        return waiting(Code::unavailable, "the disk of {} has too little free space", root_);
      TRY(file.write_at(at, {chunk.data(), count}));
      at += static_cast<int64_t>(count);
    }
    return file.sync();
  }

  // Checks the condition and replaces the object as one step. rehome's guarantees rest on that.
  Status publish(const Path& draft, const PutRequest& request) const {
    const FileLock held = TRY(lock());
    if (request.condition != PutCondition::always) {
      const std::optional<Object> old = TRY(find(request.key));
      const bool holds =
          request.condition == PutCondition::if_absent ? !old : old && old->version == request.version;
      if (!holds) return failure(Code::conflict, "the condition for writing {} does not hold", request.key);
    }
    const Path path = root_ / "objects" / request.key;
    TRY(make_directories(path.parent_path()));
    if (::rename(draft.c_str(), path.c_str()) != 0) return os_error(errno, "cannot replace", path.native());
    // Readers see the new object by now, so an error must not say that nothing was written.
    Status synced = sync_directory(path.parent_path());
    if (!synced) synced.error().outcome = Outcome::unknown;
    return synced;
  }

  // A writer that crashes leaves its draft behind.
  void remove_abandoned_drafts() const {
    const Path folder = root_ / "incoming";
    for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
      const std::optional<struct stat> found = inspect(folder / name).value_or(std::nullopt);
      if (found && Time::now() - Time::of(found->st_mtim) > 24h) ::unlink((folder / name).c_str());
    }
  }

  Result<bool> has_object_on_path(const std::string& prefix) const {
    for (size_t end = prefix.find('/'); end != std::string::npos; end = prefix.find('/', end + 1)) {
      if (TRY(find(prefix.substr(0, end)))) return true;
    }
    return false;
  }

  Status collect(const std::string& prefix, Listing& listing) const {
    TRY(call_.check_not_cancelled());
    for (const std::string& name : TRY(list_directory(root_ / "objects" / prefix))) {
      // No key begins with a dot, but NFS keeps a removed file under such a name while it is open.
      if (name.starts_with('.')) continue;
      const std::string key = prefix + name;
      if (const std::optional<Object> object = TRY(find(key))) {
        const int64_t size = object->status.st_size - static_cast<int64_t>(version_size);
        listing.objects.push_back({key, size, object->version, Time::of(object->status.st_mtim)});
      } else {
        TRY(collect(key + "/", listing));
      }
    }
    return {};
  }

  const Call& call_;
  Path root_;
};

}  // namespace store
