// An Entry is the metadata that the archive keeps for one name in a tree. Segments and file lists store
// entries in the same text form, which docs/formats-files.md defines.
#pragma once

#include <optional>
#include <string>

#include "plugins/data/archive/fields.h"
#include "sdk/cpp/base/enum.h"
#include "sdk/internal/os/xattrs.h"

namespace rehome::archiving {

// `link` is a hard link: a further name of a file, a symlink or a database.
REHOME_ENUM(Kind, directory, file, symlink, link, database)

struct FileTime {
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  bool operator==(const FileTime&) const = default;
};

// A user or a group. The name is empty if the number has none.
struct Owner {
  int64_t id = 0;
  std::string name;
  bool operator==(const Owner&) const = default;
};

struct Entry {
  Kind kind = Kind::file;
  std::string path;  // Relative to the top of the tree.
  int64_t mode = 0;
  Owner user;
  Owner group;
  FileTime mtime;
  int64_t size = 0;    // Zero for anything but a file.
  std::string target;  // A symlink's text, or the path of the entry that a hard link shares.
  Xattrs xattrs;
  // The names of the users and groups that the entry's ACLs mention, keyed by acl_name_key().
  std::map<std::string, std::string> acl_names;
  bool operator==(const Entry&) const = default;
};

// Requires a tag of ACL_USER or ACL_GROUP.
std::string acl_name_key(const AclEntry& named);
// Returns the ACL_USER and ACL_GROUP entries of the access ACL and the default ACL.
std::vector<AclEntry> named_in_acls(const Entry& entry);

// Appends the entry's fields. They must be the last on the line.
void write_entry(FieldWriter& line, const Entry& entry);
// Reads the rest of the line. Returns nothing if it is malformed, or describes something that no walk could
// have found, such as a path outside the tree. It is safe on untrusted input.
std::optional<Entry> read_entry(FieldReader& fields);

}  // namespace rehome::archiving
