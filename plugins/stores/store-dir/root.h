// The layout of a directory store, and the access to it that the rest of store-dir builds on.
//
//   .rehome-store   the marker: holds the format's version, and its bytes serve as locks
//   .incoming/      objects and folders that are not in place yet
//   anything else   objects, each a plain file at its key
//
// Everything below the root is opened relative to a descriptor, and no symlink is followed. So somebody who
// can write to the store cannot make a box touch other files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::store_dir {

// The names of the folders on a path, from the root down.
using Folders = std::vector<std::string>;

// A checked key, split into its folders and its file name. It cannot lead out of the root, or name one of the
// store's own files.
struct ObjectKey {
  std::string whole;
  Folders folders;
  std::string name;
};

// Returns the path of a file:// URL, with no percent-decoding. An error never quotes the URL, which may
// contain credentials.
Result<Path> root_of(std::string_view url);

// Both fail with Code::invalid.
Result<ObjectKey> parse_key(std::string_view key);
Result<Folders> parse_prefix(std::string_view prefix);

constexpr const char* marker_name = ".rehome-store";
constexpr const char* incoming_name = ".incoming";

// Makes an error from errno. Its code is always Code::unavailable, because callers take not_found and
// conflict as facts about an object, and act on them.
Failure store_io_error(std::string_view action, const Path& path);

// Returns nothing if `name` is absent or is a file. Fails with Code::corrupt for a symlink.
Result<std::optional<File>> open_folder(const File& parent, const std::string& name);
// Returns nothing if `name` is absent or is a folder. Fails with Code::corrupt for anything else but a
// regular file.
Result<std::optional<File>> open_object(const File& folder, const std::string& name);
// Returns the names in a folder, in no particular order.
Result<std::vector<std::string>> names_in(const File& folder);

// The open folders on a path, from the root down.
using FolderChain = std::vector<File>;
Status sync_chain(const FolderChain& chain);

// The exclusive right to change one key: a lock on one byte of the marker. The kernel releases it if the
// process dies, and NFS enforces it between machines.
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

// A store's top folder, opened for one hook call. Its locks exclude every other Root, even in the same
// process, so each thread needs its own.
class Root {
 public:
  enum class Access { read, write };

  // Waits with Code::unavailable unless the marker is there and has a known format. So an unmounted store is
  // never mistaken for an empty one.
  static Result<Root> open(const Path& path, Access access);
  // Returns the content of a new store's marker.
  static std::string marker_text();

  const File& folder() const { return folder_; }
  // Opens the root and each of `folders`. Returns nothing if one is absent.
  Result<std::optional<FolderChain>> descend(const Folders& folders) const;

  // Waits for the key's lock until `context` is cancelled. Requires Access::write. The lock must not outlive
  // this object.
  Result<KeyLock> lock(const ObjectKey& key, const Context& context) const;
  // Like `lock`, but returns nothing if somebody else holds the lock.
  Result<std::optional<KeyLock>> try_lock(const ObjectKey& key) const;
  // Returns true if another Root holds the key's lock.
  bool is_locked(const ObjectKey& key) const;

 private:
  Root(File folder, File marker) : folder_(std::move(folder)), marker_(std::move(marker)) {}

  File folder_;
  File marker_;
};

}  // namespace rehome::store_dir
