#include "plugins/data/archive/permissions.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <ranges>

#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/owners.h"
#include "plugins/data/archive/paths.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome::archiving {
namespace {

// Entries beyond this limit are still checked when the tree is assembled.
constexpr size_t most_examples = 500;
constexpr size_t most_notes = 20;
constexpr const char* example_xattr = "user.example";

// Only these bits of a mode decide whether an entry may be given another group.
int64_t relevant_mode_bits(int64_t mode) { return mode & (S_ISUID | S_ISGID | S_IRWXG | S_IRWXO); }

// Creates a file on the file system of `dir`. It has no name, so nobody can use the owner or the capability
// that it is given.
Result<Fd> nameless_file_near(const Path& dir) {
  const Path folder = nearest_present(is_unrenamable_dir(dir) ? dir : dir.parent_path());
  std::string name = folder / ".rehome-trial.XXXXXX";
  Fd file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, private_file));
  if (file) return file;
  file = Fd(::mkostemp(name.data(), O_CLOEXEC));
  if (!file || ::unlink(name.c_str()) != 0)
    return os_error(errno, "cannot create a file in", folder.native());
  return file;
}

Status try_on_disk(const Path& dir, const Entry& entry, const OwnerMapper::Mapped& mapped) {
  if (mapped.xattrs.empty() && mapped.ids == OwnerMapper::Ids{::geteuid(), ::getegid()}) return {};
  const Fd file = TRY(nameless_file_near(dir));
  const std::string path = display_path(dir, entry.path);
  if (::fchown(file.get(), mapped.ids.uid, mapped.ids.gid) != 0) return cannot_hold(errno, "owner", path);
  for (const auto& [name, value] : mapped.xattrs | std::views::reverse) {
    // Only a directory takes a default ACL, but a file system has both kinds or neither.
    const bool is_acl = is_acl_xattr(name);
    if (::fsetxattr(file.get(), is_acl ? access_acl_xattr : name.c_str(), value.data(), value.size(), 0) == 0)
      continue;
    if (is_acl) return cannot_hold(errno, "ACL", path);
    return cannot_hold(errno, name == capability_xattr ? "capability" : "extended attributes", path);
  }
  return {};
}

}  // namespace

void PermissionExamples::consider(const Entry& entry) {
  if (entry.kind == Kind::link) return;
  const size_t known = owners_.size() + traits_.size();
  owners_.emplace(entry.user.id, entry.group.id, relevant_mode_bits(entry.mode));
  Entry example{entry.kind, entry.path, entry.mode, entry.user, entry.group};
  example.target = entry.kind == Kind::symlink ? "." : "";
  example.acl_names = entry.acl_names;
  for (const auto& [name, value] : entry.xattrs) {
    // An app's own attributes are its data, which only ever travels encrypted.
    const bool is_data = !grants_access(name);
    example.xattrs[is_data ? example_xattr : name] = is_data ? "1" : value;
    traits_.insert(is_data ? example_xattr : name);
  }
  for (const AclEntry& named : named_in_acls(entry)) traits_.insert(acl_name_key(named));
  if (owners_.size() + traits_.size() == known || lines_.size() == most_examples) return;
  FieldWriter line;
  write_entry(line, example);
  lines_.emplace_back(trim(line.str()));
}

bool PermissionExamples::has_like(const struct stat& status) const {
  return owners_.contains({status.st_uid, status.st_gid, relevant_mode_bits(status.st_mode)});
}

bool means_unsupported(int number) { return number == ENOTSUP || number == EPERM || number == EINVAL; }

Failure cannot_hold(int number, std::string_view what, std::string_view path) {
  Failure failed = os_error(number, text("cannot set the {} of", what), path);
  if (!means_unsupported(number)) return failed;
  return caused_by(failure(Code::invalid, "this box cannot keep the {} of {}; {}", what, path,
                           number == ENOTSUP ? "use a file system that can, or remove that on the source"
                                             : "that takes root, and a file system that allows it"),
                   failed.value().cause);
}

Result<OwnerChanges> check_permissions(Call& /*call*/, const PermissionsRequest& request) {
  OwnerMapper owners = TRY(OwnerMapper::for_user(request.user));
  for (const std::string& line : request.permissions) {
    FieldReader fields(line);
    const std::optional<Entry> entry = read_entry(fields);
    if (!entry)
      return failure(Code::invalid, "the source describes its files in a form that is not known here");
    TRY(try_on_disk(request.dir, *entry, TRY(owners.of(*entry, request.dir))));
  }
  OwnerChanges changes{{owners.changes().begin(), owners.changes().end()}};
  if (changes.notes.size() > most_notes) {
    changes.notes[most_notes - 1] = text("and {} more owners", changes.notes.size() - most_notes + 1);
    changes.notes.resize(most_notes);
  }
  return changes;
}

}  // namespace rehome::archiving
