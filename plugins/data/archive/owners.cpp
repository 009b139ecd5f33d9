#include "plugins/data/archive/owners.h"

#include <unistd.h>

#include <algorithm>

#include "plugins/data/archive/limits.h"
#include "plugins/data/archive/paths.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::archiving {
namespace {

using Table = AccountCache::Table;

std::string label_of(const Owner& owner) {
  return owner.name.empty() ? text("{}", owner.id) : text("{} ({})", escape_controls(owner.name), owner.id);
}

// Returns true if the group is root's, or is the owner's private group as `useradd` creates it.
bool has_owners_own_group(const Entry& entry) {
  return entry.group.id == 0 || entry.group.id == entry.user.id ||
         (!entry.group.name.empty() && entry.group.name == entry.user.name);
}

// Returns true if the mode gives the group a permission that others lack.
bool favours_its_group(const Entry& entry) {
  const auto mode = static_cast<mode_t>(entry.mode);
  return ((mode & S_IRWXG) >> 3U & ~mode) != 0;
}

bool runs_as_its_owners(const Entry& entry) {
  return entry.kind != Kind::directory && (entry.mode & (S_ISUID | S_ISGID)) != 0;
}

// Fails if a setuid or setgid file would come to run as another account than `owner`.
Result<uint32_t> unless_it_changes_account(Result<uint32_t> id, const Owner& owner, AccountCache& accounts,
                                           const std::string& path, const char* bit) {
  if (!id || *id == TRY(accounts.id_of(owner.name)).value_or(owner.id)) return id;
  return failure(Code::invalid,
                 "{} is {} for {}, and would come to run as {}; clear that bit, or change its owner", path,
                 bit, label_of(owner), label_of(TRY(accounts.with_id(*id))));
}

}  // namespace

Result<OwnerMapper> OwnerMapper::for_user(const std::string& user, bool best_effort) {
  User default_user = TRY(find_user(user));
  if (user.empty()) default_user.gid = ::getegid();
  // An app that starts as root may drop to any account, so its files keep their owners.
  const bool takes_all = default_user.uid != 0 || ::geteuid() != 0;
  return OwnerMapper(std::move(default_user), takes_all, best_effort);
}

Result<uint32_t> OwnerMapper::number_for(const Owner& owner, Table table, const Entry& entry,
                                         const Path& top) {
  const auto key = std::tuple(table, owner.id, owner.name);
  if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;
  AccountCache& accounts = table == Table::users ? users_ : groups_;
  const char* kind = table == Table::users ? "user" : "group";
  if (const std::optional<uint32_t> named = TRY(accounts.id_of(owner.name))) {
    if (*named != owner.id)
      changes_.insert(text("the {} {} goes by its name, and becomes {}", kind, label_of(owner), *named));
    return numbers_[key] = *named;
  }
  const auto number = static_cast<uint32_t>(owner.id);
  const Owner here = TRY(accounts.with_id(number));
  if (!owner.name.empty() && !here.name.empty()) {
    return failure(
        Code::invalid,
        "this box has no {0} {1} for {2}, and gives that number to {3}; create the {0} here, or set "
        "apps.NAME.user",
        kind, label_of(owner), display_path(top, entry.path), escape_controls(here.name));
  }
  changes_.insert(
      text("the {} {} keeps its number, which {}", kind, label_of(owner),
           here.name.empty() ? "has no name here" : "is " + escape_controls(here.name) + " here"));
  return numbers_[key] = number;
}

Result<uid_t> OwnerMapper::user_of(const Entry& entry, const Path& top) {
  if (!takes_all_) return number_for(entry.user, Table::users, entry, top);
  const Owner default_user{default_user_.uid,
                           default_user_.name == text("{}", default_user_.uid) ? "" : default_user_.name};
  if (entry.user != default_user && replaced_users_.insert(entry.user.id).second)
    changes_.insert(
        text("the files of the user {} go to the user {}", label_of(entry.user), label_of(default_user)));
  return default_user_.uid;
}

Result<gid_t> OwnerMapper::group_of(const Entry& entry, const Path& top) {
  if (takes_all_ && has_owners_own_group(entry)) return default_user_.gid;
  Result<gid_t> gid = number_for(entry.group, Table::groups, entry, top);
  if (!takes_all_ || (gid && (::geteuid() == 0 || *gid == default_user_.gid || ::group_member(*gid) != 0)))
    return gid;
  if (!gid && gid.error().outcome != Outcome::fail) return gid;
  // The user's own group will do, unless that gives others what only the old group had.
  if (!favours_its_group(entry) ||
      (::geteuid() != 0 && TRY(groups_.with_id(default_user_.gid)).name == default_user_.name))
    return default_user_.gid;
  if (!gid) return gid;
  return failure(Code::invalid,
                 "{} is for the group {}, which the agent's user is not in; add it to that group",
                 display_path(top, entry.path), label_of(entry.group));
}

Result<Xattrs> OwnerMapper::xattrs_of(const Entry& entry, const Path& top) {
  Xattrs xattrs = entry.xattrs;
  for (auto& [name, value] : xattrs) {
    if (!is_acl_xattr(name)) continue;
    std::vector<AclEntry> acl = parse_acl(value).value();
    for (AclEntry& each : acl) {
      if (each.tag != ACL_USER && each.tag != ACL_GROUP) continue;
      const auto named = entry.acl_names.find(acl_name_key(each));
      const Owner owner{each.id, named == entry.acl_names.end() ? "" : named->second};
      each.id = TRY(number_for(owner, each.tag == ACL_USER ? Table::users : Table::groups, entry, top));
    }
    value = acl_bytes(std::move(acl));
  }
  return xattrs;
}

Result<OwnerMapper::Mapped> OwnerMapper::of(const Entry& entry, const Path& top) {
  Result<uid_t> uid = user_of(entry, top);
  Result<gid_t> gid = group_of(entry, top);
  if (runs_as_its_owners(entry)) {
    const std::string path = display_path(top, entry.path);
    // A program that runs as root already can only lose rights.
    if ((entry.mode & S_ISUID) != 0 && entry.user.id != 0)
      uid = unless_it_changes_account(uid, entry.user, users_, path, "setuid");
    if ((entry.mode & S_ISGID) != 0)
      gid = unless_it_changes_account(gid, entry.group, groups_, path, "setgid");
  }
  Result<Xattrs> xattrs = xattrs_of(entry, top);
  for (const Result<uint32_t>& id : {uid, gid}) {
    if (id) continue;
    // A setuid or setgid program must not fall back to root as its owner.
    if (::geteuid() == 0 && runs_as_its_owners(entry)) return Failure(id.error());
    TRY(leave_out(entry, id.error()));
  }
  if (!xattrs) {
    TRY(leave_out(entry, xattrs.error()));
    xattrs = entry.xattrs;
    std::erase_if(*xattrs, [](const auto& each) { return is_acl_xattr(each.first); });
  }
  return Mapped{{uid.value_or(default_user_.uid), gid.value_or(default_user_.gid)}, std::move(*xattrs)};
}

Status OwnerMapper::leave_out(const Entry& entry, Error error) {
  if (!best_effort_ || error.outcome != Outcome::fail) return Failure(std::move(error));
  if (std::ranges::find(left_out_, Path(entry.path), &Note::path) == left_out_.end())
    add_note(left_out_, entry.path, "its owner, ACL or capability cannot be kept here");
  return {};
}

OwnerNames OwnerMapper::names() const {
  OwnerNames names;
  for (const auto& [name, id] : users_.asked_for()) names.users.push_back(name);
  for (const auto& [name, id] : groups_.asked_for()) names.groups.push_back(name);
  return names;
}

Status OwnerMapper::look_up(const OwnerNames& names) {
  for (const std::string& name : names.users) TRY(users_.id_of(name));
  for (const std::string& name : names.groups) TRY(groups_.id_of(name));
  return {};
}

Digest OwnerMapper::summary() const {
  Sha256 summary;
  summary.update(FieldWriter()
                     .number(default_user_.uid)
                     .number(default_user_.gid)
                     .text(takes_all_ ? "all" : "own")
                     .str());
  for (const AccountCache* accounts : {&users_, &groups_}) {
    FieldWriter line;
    for (const auto& [name, id] : accounts->asked_for()) {
      if (id) line.text(name).number(*id);
    }
    summary.update(line.str());
  }
  return summary.finish();
}

}  // namespace rehome::archiving
