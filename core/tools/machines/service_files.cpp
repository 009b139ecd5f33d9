#include "core/tools/machines/service_files.h"

#include <set>

#include "core/tools/machines/installation.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/box/disk.h"

namespace rehome {
namespace {

// Returns a digest for each file that the machine has, and an empty string for each folder.
Result<std::map<Path, std::string>> digests_on(const Machine& machine,
                                               const std::vector<std::string>& paths) {
  const std::string output = TRY(machine.run(R"(for path; do
if [ -d "$path" ]; then echo; elif [ -f "$path" ]; then sha256sum <"$path"; else echo absent; fi; done)",
                                             paths));
  const std::vector<std::string_view> lines = split(output, '\n');
  std::map<Path, std::string> digests;
  for (size_t i = 0; i < std::min(paths.size(), lines.size()); ++i) {
    if (lines[i] != "absent") digests[paths[i]] = lines[i];
  }
  return digests;
}

// Returns the package that has the file with its version, or an empty string.
Result<std::string> package_of(const Machine& machine, const Path& file) {
  const std::string found = TRY(machine.run(R"sh(for path in "$1" "$(readlink -f "$1")" "${1#/usr}"; do
if owner=$(dpkg-query -S "$path" 2>/dev/null); then dpkg-query -W -f '${Package} (${Version})' "$(echo "$owner" | tail -n 1 | cut -d : -f 1)"; break; fi
if owner=$(rpm -qf --qf '%{NAME} (%{VERSION}-%{RELEASE})' "$path" 2>/dev/null); then echo "$owner"; break; fi; done)sh",
                                            {file}));
  return std::string(trim(found));
}

Status compare_programs(const Machine& from, const Machine& to, const ExaminedService& service,
                        bool allows_upgrade, Changes& changes) {
  const Path& program = service.found.program;
  if (is_within(program, service.declaration.dir)) return {};
  const std::map<Path, std::string> there = TRY(digests_on(to, {program}));
  if (there == TRY(digests_on(from, {program}))) return {};
  const std::string package = TRY(package_of(from, program));
  if (there.empty()) {
    changes.blockers.push_back(text("{} lacks the program {}; {}", to.name(), program,
                                    package.empty()
                                        ? "it belongs to no package, so copy it there with whatever it needs"
                                        : text("install the package {} there", package)));
    return {};
  }
  const std::string other = TRY(package_of(to, program));
  const std::string difference =
      text("{} has another version of {}{}", to.name(), program,
           package.empty() || other.empty() ? "" : text(": {}, and here it is {}", other, package));
  if (allows_upgrade) changes.notes.push_back(difference);
  if (!allows_upgrade)
    changes.blockers.push_back(difference + "; install the same one, or add --allow-upgrade");
  return {};
}

Status plan_accounts(const Machine& from, const Machine& to, const DiscoveredService& found,
                     Changes& changes) {
  const auto is_name = [](const std::string& account) { return !account.empty() && !parse_digits(account); };
  const bool lacks_user = is_name(found.user) && !TRY(to.test(R"(getent passwd "$1")", {found.user}));
  // The user's own group comes first.
  const std::string listed = is_name(found.user) ? TRY(from.run(R"(id -Gn "$1")", {found.user})) : "";
  std::vector<std::string> of_user;
  for (const std::string_view group : split(trim(listed), ' ')) {
    if (is_name(std::string(group))) of_user.emplace_back(group);
  }
  std::set<std::string> groups(found.groups.begin(), found.groups.end());
  if (lacks_user) groups.insert(of_user.begin(), of_user.end());
  for (const std::string& group : groups) {
    if (is_name(group) && !TRY(to.test(R"(getent group "$1")", {group})))
      changes.add_script(to, text("create the group {}", group), R"(groupadd --system "$1")", {group});
  }
  if (lacks_user) {
    const std::string home = TRY(from.run(R"(getent passwd "$1" | cut -d : -f 6)", {found.user}));
    changes.add_script(
        to, text("create the user {}, with no login, in the groups {}", found.user, join(of_user)),
        R"(useradd --system --no-create-home --shell /usr/sbin/nologin --home-dir "$2" ${3:+--gid "$3" --groups "$4"} "$1")",
        {found.user, std::string(trim(home)), of_user.empty() ? "" : of_user.front(), join(of_user, ",")});
  }
  return {};
}

// Owners go by name. Each file is unpacked aside and then linked into place, so a cut connection leaves no
// part of one.
Status copy_files(const Machine& from, const Machine& to, const std::vector<std::string>& paths) {
  std::string archive = TRY(from.run(
      R"(tar -C / --no-recursion --dereference --hard-dereference -czf - -- "$@" 2>/dev/null)", paths));
  TRY(to.run(R"sh(stage=$(mktemp -d); trap 'rm -rf "$stage"' EXIT; tar -C "$stage" -xpzf -
for path; do
  if [ -e "$path" ]; then continue; fi
  if [ -d "$stage$path" ]; then mkdir -m 700 "$path.new"; else (umask 077; cp "$stage$path" "$path.new"); fi
  chown --reference="$stage$path" "$path.new"; chmod --reference="$stage$path" "$path.new"; sync "$path.new"; mv -T "$path.new" "$path"
done)sh",
             paths, std::move(archive)));
  return {};
}

// An owner that the other machine lacks would get a file by its number, which may be somebody else's there.
Status check_owners(const Machine& from, const Machine& to, const std::vector<std::string>& paths,
                    const DiscoveredService& found, Changes& changes) {
  const std::string owners = TRY(from.run(R"(stat -L -c 'passwd %U
group %G' -- "$@" | sort -u)",
                                          paths));
  const std::string created =
      found.user.empty() ? "" : TRY(from.run(R"(id -Gn "$1" 2>/dev/null || true)", {found.user}));
  for (const std::string_view line : split(trim(owners), '\n')) {
    const auto [kind, name] = split_once(line, " ");
    const bool comes_along =
        name == found.user || (kind == "group" && (std::ranges::count(found.groups, name) > 0 ||
                                                   std::ranges::count(split(trim(created), ' '), name) > 0));
    if (name == "UNKNOWN" || comes_along ||
        TRY(to.test(R"(getent "$1" "$2")", {std::string(kind), std::string(name)})))
      continue;
    changes.blockers.push_back(
        text("{} lacks the {} {}, which owns a file of the service; create it, or copy the files yourself",
             to.name(), kind == "group" ? "group" : "user", name));
  }
  return {};
}

}  // namespace

Status plan_service_files(const Machine& from, const Machine& to, const ExaminedService& service,
                          bool allows_upgrade, Changes& changes) {
  const DiscoveredService& found = service.found;
  TRY(compare_programs(from, to, service, allows_upgrade, changes));
  TRY(plan_accounts(from, to, found, changes));
  // An earlier migration may have ended with the service on the other side.
  for (const std::string& unit : service.declaration.units()) {
    if (TRY(to.test(R"sh([ "$(readlink "$1")" = /dev/null ])sh", {layout::units / unit})))
      changes.add_script(to, text("unmask {}", unit), R"(rm "$1")", {layout::units / unit});
  }

  // A folder comes before its files, and may be what keeps them private. Those above the data directory are
  // needed too.
  std::set<Path> wanted(found.unit_files.begin(), found.unit_files.end());
  wanted.insert(found.config_files.begin(), found.config_files.end());
  wanted.insert(service.declaration.dir.parent_path());
  for (const Path& file : std::set(wanted)) {
    for (Path folder = file.parent_path(); folder.has_relative_path(); folder = folder.parent_path())
      wanted.insert(folder);
  }
  const std::vector<std::string> paths(wanted.begin(), wanted.end());
  const std::map<Path, std::string> there = TRY(digests_on(to, paths));
  std::vector<std::string> missing;
  std::vector<Path> files;
  for (const auto& [path, digest] : TRY(digests_on(from, paths))) {
    if (!there.contains(path)) missing.push_back(path);
    if (!there.contains(path) && !digest.empty()) files.push_back(path);
    if (there.contains(path) && there.at(path) != digest)
      changes.notes.push_back(text("{} differs on {}, and is left as it is there", path, to.name()));
  }
  if (missing.empty()) return {};
  TRY(check_owners(from, to, missing, found, changes));
  changes.add(to, files.empty() ? text("create {}", join(missing)) : text("copy {}", join(files)),
              [&from, &to, missing] { return copy_files(from, to, missing); });
  return {};
}

}  // namespace rehome
