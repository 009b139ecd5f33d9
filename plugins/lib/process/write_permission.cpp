#include "plugins/lib/process/write_permission.h"

#include <linux/capability.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "plugins/lib/process/credentials.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/os/xattrs.h"

namespace rehome {
namespace {

// Returns true if the process has `dir` mounted read-only, as under systemd's ProtectSystem. A container may
// have another directory at the same path, which does not count.
bool is_read_only_for(const Process& process, const Path& dir) {
  std::error_code unknown;
  const Path seen = process.proc / "root" / std::filesystem::canonical(dir, unknown).relative_path();
  struct statvfs mount {};
  return std::filesystem::equivalent(seen, dir, unknown) && ::statvfs(seen.c_str(), &mount) == 0 &&
         (mount.f_flag & ST_RDONLY) != 0;
}

bool can_write(const AppIdentity& who, const Path& dir, const Path& database) {
  if (who.read_only || who.privileged) return !who.read_only;
  Path folder = dir;
  for (const Path& name : database.parent_path()) {
    if (!allows_access(who.uid, who.groups, folder, ACL_EXECUTE)) return false;
    folder /= name;
  }
  return allows_access(who.uid, who.groups, folder, ACL_WRITE | ACL_EXECUTE) &&
         allows_access(who.uid, who.groups, dir / database, ACL_READ | ACL_WRITE);
}

}  // namespace

Result<std::vector<AppIdentity>> identities_of(const std::vector<Process>& processes, const Path& dir) {
  std::vector<AppIdentity> identities;
  for (const Process& process : processes) {
    const std::optional<Credentials> own = TRY(credentials_of(process));
    if (!own) continue;
    AppIdentity identity{.uid = own->uid,
                         .groups = own->groups,
                         .privileged = (own->capabilities >> CAP_DAC_OVERRIDE & 1U) != 0,
                         .read_only = is_read_only_for(process, dir)};
    identity.groups.push_back(own->gid);
    if (std::ranges::count(identities, identity) == 0) identities.push_back(std::move(identity));
  }
  return identities;
}

std::optional<Writer> writer_of(const std::vector<AppIdentity>& identities, const Path& dir,
                                const Path& database) {
  if (identities.empty() || !is_present(dir / database).value_or(false)) return std::nullopt;
  Writer writer = Writer::none;
  for (const AppIdentity& who : identities) {
    if (!can_write(who, dir, database)) continue;
    if (!who.privileged) return Writer::unprivileged;
    writer = Writer::privileged;
  }
  return writer;
}

Status check_can_write(const Instance& instance, const std::vector<Process>& processes,
                       const std::vector<UsedDatabase>& databases) {
  if (databases.empty()) return {};
  const std::vector<AppIdentity> identities = TRY(identities_of(processes, instance.dir));
  // A supervisor or a master process that is root does not write for its workers.
  const auto worker = std::ranges::find(identities, false, &AppIdentity::privileged);
  for (const UsedDatabase& database : databases) {
    if (database.writer.value_or(Writer::none) == Writer::none) continue;
    const std::optional<Writer> here = writer_of(identities, instance.dir, database.path);
    const bool needs_worker = database.writer == Writer::unprivileged && worker != identities.end();
    if (!here || here == Writer::unprivileged || (here == Writer::privileged && !needs_worker)) continue;
    const AppIdentity& who = worker != identities.end() ? *worker : identities.front();
    return failure(Code::invalid, "{} runs as uid {}, which may not write the database {}; {}", instance.host,
                   who.uid, escape_controls((instance.dir / database.path).native()),
                   who.read_only ? "it has that directory mounted read-only"
                                 : "set the app's `user` on this box, or run it as the files' owner");
  }
  return {};
}

}  // namespace rehome
