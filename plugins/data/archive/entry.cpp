#include "plugins/data/archive/entry.h"

#include <climits>

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {
namespace {

constexpr std::string_view acl_name_prefix = "rehome.name.";

bool has_nul(const std::string& bytes) { return bytes.find('\0') != std::string::npos; }

bool has_fitting_target(const Entry& entry) {
  if (entry.kind != Kind::link && entry.kind != Kind::symlink) return entry.target.empty();
  if (entry.target.empty()) return false;
  if (entry.kind == Kind::link) return is_safe_path(entry.target) && entry.target != entry.path;
  return entry.target.size() < PATH_MAX && !has_nul(entry.target);
}

bool is_possible(const Entry& entry) {
  for (const auto& [name, value] : entry.xattrs) {
    if ((!name.starts_with(xattr_namespace) && !grants_access(name)) || has_nul(name)) return false;
    if (is_acl_xattr(name) && !parse_acl(value)) return false;
  }
  for (const auto& [key, name] : entry.acl_names) {
    if (has_nul(name)) return false;
  }
  return is_safe_path(entry.path) && (!entry.path.empty() || entry.kind == Kind::directory) &&
         has_fitting_target(entry) && !has_nul(entry.user.name) && !has_nul(entry.group.name);
}

}  // namespace

std::string acl_name_key(const AclEntry& named) {
  return text("{}{}{}", acl_name_prefix, named.tag == ACL_USER ? 'u' : 'g', named.id);
}

std::vector<AclEntry> named_in_acls(const Entry& entry) {
  std::vector<AclEntry> named;
  for (const auto& [name, value] : entry.xattrs) {
    if (!is_acl_xattr(name)) continue;
    for (const AclEntry& each : parse_acl(value).value_or(std::vector<AclEntry>())) {
      if (each.tag == ACL_USER || each.tag == ACL_GROUP) named.push_back(each);
    }
  }
  return named;
}

void write_entry(FieldWriter& line, const Entry& entry) {
  line.text(name_of(entry.kind)).text(entry.path).number(entry.size).number(entry.mode, 8);
  line.number(entry.user.id).text(entry.user.name).number(entry.group.id).text(entry.group.name);
  line.number(entry.mtime.seconds).number(entry.mtime.nanoseconds).text(entry.target);
  for (const auto& [name, value] : entry.xattrs) line.text(name).text(value);
  for (const auto& [key, name] : entry.acl_names) line.text(key).text(name);
}

std::optional<Entry> read_entry(FieldReader& fields) {
  const std::optional<Kind> kind = enum_named<Kind>(fields.text());
  if (!kind) return std::nullopt;
  Entry entry{.kind = *kind};
  entry.path = fields.text();
  entry.size = fields.number();
  entry.mode = fields.number(0, ALLPERMS, 8);
  for (Owner* owner : {&entry.user, &entry.group}) {
    owner->id = fields.number();
    owner->name = fields.text();
  }
  entry.mtime.seconds = fields.number(FieldReader::least);
  entry.mtime.nanoseconds = fields.number(0, 999'999'999);
  entry.target = fields.text();
  while (fields.more()) {
    const std::string name = fields.text();
    (name.starts_with(acl_name_prefix) ? entry.acl_names : entry.xattrs)[name] = fields.text();
  }
  if (!fields.is_valid() || !is_possible(entry)) return std::nullopt;
  return entry;
}

}  // namespace rehome::archiving
