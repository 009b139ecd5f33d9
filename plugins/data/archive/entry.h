// What the archive keeps of one name in a tree, content aside.
#pragma once

#include <optional>
#include <string>

#include "plugins/data/archive/fields.h"
#include "sdk/cpp/base/enum.h"
#include "sdk/internal/os/acl.h"
#include "sdk/internal/os/xattrs.h"

namespace rehome::archiving {

// A link is a further name of a file, a symlink or a database.
REHOME_ENUM(Kind, directory, file, symlink, link, database)

struct FileTime {
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  bool operator==(const FileTime&) const = default;
};

// The name is empty when the number has none.
struct Owner {
  int64_t id = 0;
  std::string name;
  bool operator==(const Owner&) const = default;
};

struct Entry {
  Kind kind = Kind::file;
  std::string path;
  int64_t mode = 0;
  Owner user;
  Owner group;
  FileTime mtime;
  int64_t size = 0;    // Of a file.
  std::string target;  // What a symlink says, or the path that a link shares.
  Xattrs xattrs;
  // The names of the users and groups that its ACLs mention, under their `acl_name_key`.
  std::map<std::string, std::string> acl_names;
  bool operator==(const Entry&) const = default;
};

// Requires a tag of ACL_USER or ACL_GROUP.
std::string acl_name_key(const AclEntry& named);
// The ACL_USER and ACL_GROUP entries of both of its ACLs.
std::vector<AclEntry> named_in_acls(const Entry& entry);

// An entry takes the rest of its line.
void write_entry(FieldWriter& line, const Entry& entry);
// Nothing unless it is one that a walk could have found.
std::optional<Entry> read_entry(FieldReader& fields);

}  // namespace rehome::archiving
