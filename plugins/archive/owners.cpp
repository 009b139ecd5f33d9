#include "plugins/archive/owners.h"

#include <unistd.h>

#include "plugins/archive/paths.h"
#include "sdk/support/users.h"

namespace rehome::archiving {

Result<Owners> Owners::for_user(const std::string& user) {
  if (user.empty()) return Owners({::geteuid(), ::getegid()}, ::geteuid() == 0);
  const User found = TRY(find_user(user));
  return Owners({found.uid, found.gid}, false);
}

Result<Owners::Ids> Owners::of(const Entry& entry, const Path& top) {
  if (!by_name_) return usual_;
  const std::optional<uid_t> uid = TRY(users_.id_of(entry.user.name));
  const std::optional<gid_t> gid = TRY(groups_.id_of(entry.group.name));
  const bool runs_as_user = (entry.mode & S_ISUID) != 0;
  const bool runs_as_group = (entry.mode & S_ISGID) != 0 && (entry.mode & S_IXGRP) != 0;
  if (entry.kind != Kind::directory && ((!uid && runs_as_user) || (!gid && runs_as_group))) {
    return failure(Code::invalid,
                   "{} is setuid or setgid to an owner that this box lacks, and would run as root; add that "
                   "owner here, or set apps.NAME.user",
                   shown(top, entry.path));
  }
  return Ids{uid.value_or(usual_.uid), gid.value_or(usual_.gid)};
}

OwnerNames Owners::names() const {
  OwnerNames names;
  for (const auto& [name, id] : users_.asked_for()) names.users.push_back(name);
  for (const auto& [name, id] : groups_.asked_for()) names.groups.push_back(name);
  return names;
}

Status Owners::look_up(const OwnerNames& names) {
  if (!by_name_) return {};
  for (const std::string& name : names.users) TRY(users_.id_of(name));
  for (const std::string& name : names.groups) TRY(groups_.id_of(name));
  return {};
}

Digest Owners::summary() const {
  Sha256 summary;
  summary.update(Line().number(usual_.uid).number(usual_.gid).str());
  for (const Accounts* accounts : {&users_, &groups_}) {
    Line line;
    for (const auto& [name, id] : accounts->asked_for()) {
      if (id) line.text(name).number(*id);
    }
    summary.update(line.str());
  }
  return summary.finish();
}

}  // namespace rehome::archiving
