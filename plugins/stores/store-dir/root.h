// A store's folder, opened for one call.
//
//   .rehome-store   the marker: the format's version, and the file whose bytes are locked
//   .incoming/      objects and folders that are not in place yet
//   anything else   objects, each a plain file at its key
//
// Everything below the root is reached by descriptor and through no symlink, so somebody who can write to
// the store cannot lead a box to other files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::store_dir {

// The folders that lead from the root to a place.
using Folders = std::vector<std::string>;

// A key that cannot leave the root, or name any of the store's own files.
struct ObjectKey {
  std::string whole;
  Folders folders;
  std::string name;
};

// The path of a file:// URL, exactly as written. An error never quotes the URL, which may hold credentials.
Result<Path> root_of(std::string_view url);

Result<ObjectKey> parse_key(std::string_view key);
Result<Folders> parse_prefix(std::string_view prefix);

constexpr const char* marker_name = ".rehome-store";
constexpr const char* incoming_name = ".incoming";

// The failed system call in errno. It is always Code::unavailable: not_found and conflict are statements
// about objects, which callers act on.
Failure store_io_error(std::string_view action, const Path& path);

// Nothing when `name` is absent or is a file.
Result<std::optional<File>> open_folder(const File& parent, const std::string& name);
// Nothing when `name` is absent or is a folder.
Result<std::optional<File>> open_object(const File& folder, const std::string& name);
// The names in a folder, in no order.
Result<std::vector<std::string>> names_in(const File& folder);

// Open folders, from the root down.
using FolderChain = std::vector<File>;
Status sync_chain(const FolderChain& chain);

// The turn to change one key. The kernel ends it with its process, and NFS carries it between machines.
class KeyLock {
 public:
  KeyLock(int marker, off_t offset) : marker_(marker), offset_(offset) {}
  KeyLock(KeyLock&& other) noexcept : marker_(std::exchange(other.marker_, -1)), offset_(other.offset_) {}
  KeyLock& operator=(KeyLock&&) = delete;
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock();

 private:
  int marker_;
  off_t offset_;
};

class Root {
 public:
  enum class Access { read, write };

  // Waits with Code::unavailable unless the marker is there.
  static Result<Root> open(const Path& path, Access access);
  static std::string marker_text();

  const File& folder() const { return folder_; }
  // Nothing when one of the folders is absent.
  Result<std::optional<FolderChain>> descend(const Folders& folders) const;

  // Needs Access::write. The lock must not outlive this.
  Result<KeyLock> lock(const ObjectKey& key, const Context& context) const;
  // Nothing if another holds it.
  Result<std::optional<KeyLock>> try_lock(const ObjectKey& key) const;
  bool is_locked(const ObjectKey& key) const;

 private:
  Root(File folder, File marker) : folder_(std::move(folder)), marker_(std::move(marker)) {}

  File folder_;
  File marker_;
};

}  // namespace rehome::store_dir
