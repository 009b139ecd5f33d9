#include "plugins/stores/store-dir/reading.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "plugins/lib/store/store_keys.h"
#include "plugins/stores/store-dir/versions.h"

namespace rehome::store_dir {
namespace {

// No key is deeper than this, so what is cannot be an object.
constexpr size_t longest_prefix = 1024;

// Nothing when the object has gone meanwhile.
Result<std::optional<std::string>> stamp_in(const File& folder, const std::string& name,
                                            const struct stat& status, const Context& context) {
  if (std::optional<std::string> stamp = stamp_of(status)) return stamp;
  const std::optional<File> file = TRY(open_object(folder, name));
  if (!file) return std::nullopt;
  return TRY(read_version(*file, context));
}

Status collect(const File& folder, const std::string& prefix, const Context& context, Listing& listing) {
  TRY(context.carry_on());
  for (const std::string& name : TRY(names_in(folder))) {
    if (!is_key_segment(name)) continue;
    struct stat status {};
    if (::fstatat(folder.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) continue;
      return out_of_reach("cannot inspect", folder.path() / name);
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

}  // namespace

Result<std::string> read_object(const Root& root, const ObjectKey& key, const Context& context,
                                const Streams& output) {
  const std::optional<Trail> trail = TRY(root.descend(key.folders));
  if (!trail) return "";
  const std::optional<File> file = TRY(open_object(trail->back(), key.name));
  if (!file) return "";
  // Its writer may be between the rename and the sync, or have died there. Nobody may act on what a power
  // loss would undo.
  if (TRY(file->status()).st_nlink > 1 || root.is_locked(key)) TRY(sync_trail(*trail));
  return read_version(*file, context, output);
}

Result<Listing> list_objects(const Root& root, std::string_view prefix, const Context& context) {
  const Folders folders = TRY(parse_prefix(prefix));
  const std::optional<Trail> trail = TRY(root.descend(folders));
  Listing listing;
  if (trail) TRY(collect(trail->back(), std::string(prefix), context, listing));
  std::vector<ListedObject>& objects = listing.objects;
  std::sort(objects.begin(), objects.end(), [](const auto& a, const auto& b) { return a.key < b.key; });
  // A name that is replaced while its folder is read can come twice.
  const auto same_key = [](const auto& a, const auto& b) { return a.key == b.key; };
  objects.erase(std::unique(objects.begin(), objects.end(), same_key), objects.end());
  return listing;
}

}  // namespace rehome::store_dir
