#include "plugins/stores/store-dir/objects.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/store/store_contract.h"
#include "plugins/stores/store-dir/incoming.h"
#include "plugins/stores/store-dir/versions.h"

namespace rehome::store_dir {
namespace {

// No key is longer than this, so a listing need not descend further.
constexpr size_t longest_prefix = 1024;

// Returns nothing if the object has been removed meanwhile.
Result<std::optional<std::string>> stamp_in(const File& folder, const std::string& name,
                                            const struct stat& status, const Context& context) {
  if (std::optional<std::string> stamp = stamp_of(status)) return stamp;
  const std::optional<File> file = TRY(open_object(folder, name));
  if (!file) return std::nullopt;
  return TRY(read_version(*file, context));
}

Status collect(const File& folder, const std::string& prefix, const Context& context, Listing& listing) {
  TRY(context.check_not_cancelled());
  for (const std::string& name : TRY(names_in(folder))) {
    if (!is_key_segment(name)) continue;
    struct stat status {};
    if (::fstatat(folder.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) continue;
      return store_io_error("cannot inspect", folder.path() / name);
    }
    if (S_ISREG(status.st_mode)) {
      std::optional<std::string> stamp = TRY(stamp_in(folder, name, status, context));
      if (stamp)
        listing.objects.push_back(
            {prefix + name, status.st_size, std::move(*stamp), Time::of(status.st_mtim)});
    } else if (S_ISDIR(status.st_mode) && prefix.size() < longest_prefix) {
      const std::optional<File> below = TRY(open_folder(folder, name));
      if (below) TRY(collect(*below, prefix + name + "/", context, listing));
    }
  }
  return {};
}

Status check_condition(const Root& root, const ObjectKey& key, const PutRequest& request,
                       const Context& context) {
  if (request.condition == PutCondition::always) return {};
  const std::string present = TRY(read_object(root, key, context));
  if (request.condition == PutCondition::if_absent) {
    if (present.empty()) return {};
    return failure(Code::conflict, "{} exists already", key.whole);
  }
  if (!present.empty() && present == request.version) return {};
  return failure(Code::conflict, "{} has changed since it was read", key.whole);
}

// Opens the key's folders, and creates those that are missing. Returns nothing if a concurrent removal
// deleted one of them.
Result<std::optional<FolderChain>> make_chain(const Root& root, const ObjectKey& key,
                                              const IncomingFolder& incoming) {
  std::optional<FolderChain> chain = TRY(root.descend({}));
  for (const std::string& name : key.folders) {
    const File& parent = chain->back();
    std::optional<File> next = TRY(open_folder(parent, name));
    if (!next) {
      if (TRY(open_object(parent, name))) {
        return failure(Code::invalid, "{} lies below another object", key.whole);
      }
      TRY(incoming.make_folder(parent, name));
      next = TRY(open_folder(parent, name));
    }
    if (!next) return std::nullopt;
    chain->push_back(std::move(*next));
  }
  return chain;
}

Status unknown_unless_ok(Status synced) {
  if (!synced) synced.error().outcome = Outcome::unknown;
  return synced;
}

// Renames the received file into place and syncs it. Only an empty folder can be removed, and nothing can be
// renamed into a removed one, so a race with `remove_empty_parents` only costs a retry.
Status place(const Root& root, const ObjectKey& key, IncomingFolder& incoming, const Context& context) {
  while (true) {
    TRY(context.check_not_cancelled());
    const std::optional<FolderChain> chain = TRY(make_chain(root, key, incoming));
    if (!chain) continue;
    const File& folder = chain->back();
    const bool replaces = ::faccessat(folder.fd(), key.name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (!TRY(incoming.publish(folder, key.name))) continue;
    // A new object's folders may be new too, and made by a writer that has yet to sync them.
    TRY(unknown_unless_ok(replaces ? folder.sync() : sync_chain(*chain)));
    incoming.confirm();
    return {};
  }
}

// Wraps `input` so that it stops before the disk's reserve is used. It borrows both arguments.
Streams within_reserve(const Streams& input, DiskReserve& reserve) {
  if (!input.read) return input;
  return {.read = [&](std::span<char> buffer) -> Result<size_t> {
    const size_t count = TRY(input.read(buffer));
    TRY(reserve.admit(static_cast<int64_t>(count)));
    return count;
  }};
}

void remove_empty_parents(const FolderChain& chain, const Folders& folders) {
  for (size_t depth = folders.size(); depth > 0; --depth) {
    if (::unlinkat(chain[depth - 1].fd(), folders[depth - 1].c_str(), AT_REMOVEDIR) != 0) return;
  }
}

}  // namespace

Result<std::string> read_object(const Root& root, const ObjectKey& key, const Context& context,
                                const Streams& output) {
  const std::optional<FolderChain> chain = TRY(root.descend(key.folders));
  if (!chain) return "";
  const std::optional<File> file = TRY(open_object(chain->back(), key.name));
  if (!file) return "";
  // A second link or a held lock means that the writer is between the rename and the sync, or died there.
  // Sync for it, so that nobody acts on a write that a power loss would undo.
  if (TRY(file->status()).st_nlink > 1 || root.is_locked(key)) TRY(sync_chain(*chain));
  return read_version(*file, context, output);
}

Result<Listing> list_objects(const Root& root, std::string_view prefix, const Context& context) {
  const Folders folders = TRY(parse_prefix(prefix));
  const std::optional<FolderChain> chain = TRY(root.descend(folders));
  Listing listing;
  if (chain) TRY(collect(chain->back(), std::string(prefix), context, listing));
  std::vector<ListedObject>& objects = listing.objects;
  std::sort(objects.begin(), objects.end(), [](const auto& a, const auto& b) { return a.key < b.key; });
  // A name that is replaced while its folder is read can come twice.
  const auto same_key = [](const auto& a, const auto& b) { return a.key == b.key; };
  objects.erase(std::unique(objects.begin(), objects.end(), same_key), objects.end());
  return listing;
}

Status prepare_store(const Path& path, const Context& context) {
  if (!TRY(is_present(path / marker_name))) {
    TRY(make_directories(path.parent_path(), passable_directory));
    TRY(make_directories(path, private_directory));
    const File folder = TRY(File::open(path, O_RDONLY | O_DIRECTORY));
    IncomingFolder incoming = TRY(IncomingFolder::open(folder));
    const std::string marker = Root::marker_text();
    TRY(incoming.receive(Streams::from(marker), context));
    // Replacing a marker would replace the locks that others hold on it.
    TRY(incoming.publish_unless_present(folder, marker_name));
  }
  TRY(Root::open(path, Root::Access::read));
  return {};
}

Result<std::string> put_object(const Root& root, const PutRequest& request, const Streams& input,
                               const Context& context) {
  const ObjectKey key = TRY(parse_key(request.key));
  // Check the condition before writing anything, which catches most conflicts. The check under the lock is
  // the one that counts.
  TRY(check_condition(root, key, request, context));
  IncomingFolder incoming = TRY(IncomingFolder::open(root.folder()));
  incoming.sweep();
  DiskReserve reserve(root.folder().path(), request.reserve);
  const File file = TRY(incoming.receive(within_reserve(input, reserve), context));
  std::string version = TRY(read_version(file, context));

  const KeyLock lock = TRY(root.lock(key, context));
  TRY(check_condition(root, key, request, context));
  TRY(place(root, key, incoming, context));
  return version;
}

Status remove_object(const Root& root, const ObjectKey& key, const Context& context) {
  const KeyLock lock = TRY(root.lock(key, context));
  const std::optional<FolderChain> chain = TRY(root.descend(key.folders));
  if (!chain) return {};
  const File& folder = chain->back();
  if (::unlinkat(folder.fd(), key.name.c_str(), 0) != 0) {
    if (errno == ENOENT || errno == EISDIR) return {};
    return store_io_error("cannot remove", folder.path() / key.name);
  }
  TRY(unknown_unless_ok(folder.sync()));
  remove_empty_parents(*chain, key.folders);
  return {};
}

}  // namespace rehome::store_dir
