#include "core/tools/machines/service_checks.h"

#include <set>

#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/box/disk.h"

namespace rehome {
namespace {

// These hold programs, config, and what a machine can do without.
bool belongs_to_the_system(const Path& path) {
  return std::ranges::any_of(std::array{"/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys",
                                        "/tmp", "/usr", "/var/cache", "/var/log", "/var/run", "/var/tmp"},
                             [&](const char* top) { return is_within(path, top); });
}

// Returns the databases that the service's units and config files name, and the folders that have files.
Result<std::set<Path>> data_named_by(const DiscoveredService& found) {
  std::vector<std::string> files(found.unit_files.begin(), found.unit_files.end());
  files.insert(files.end(), found.config_files.begin(), found.config_files.end());
  const std::string listed = TRY(Machine().run(
      R"sh(grep -hIsv '^[[:space:]]*[#;]' -- "$@" | grep -oE '(/[[:alnum:]._@+-]+)+' | sort -u | while read -r path; do
if [ -d "$path" ] && [ -n "$(ls -A "$path")" ]; then readlink -f "$path"; fi
if [ -f "$path" ] && head -c 15 "$path" | grep -q 'SQLite format 3'; then readlink -f "$path"; fi; done)sh",
      files));
  std::set<Path> paths;
  for (const std::string_view line : split(trim(listed), '\n')) {
    if (!line.empty()) paths.emplace(line);
  }
  return paths;
}

}  // namespace

Status check_data_outside(const Machine& to, const ExaminedService& service, Changes& changes) {
  const ServiceDeclaration& declared = service.declaration;
  const auto stays_behind = [&](const Path& path) {
    return !leads_into(path, declared.dir) &&
           std::ranges::none_of(declared.outside, [&](const Path& each) { return leads_into(path, each); });
  };
  const auto block = [&](const std::string& what, const Path& path) {
    changes.blockers.push_back(
        text("{}, which is outside {} and would stay behind; move it in, or accept that with --outside {}",
             what, declared.dir, path));
  };
  std::set<Path> databases(service.found.databases.begin(), service.found.databases.end());
  std::set<Path> folders;
  std::error_code error;
  for (const Path& path : TRY(data_named_by(service.found)))
    (std::filesystem::is_directory(path, error) ? folders : databases).insert(path);
  for (const Path& database : databases) {
    if (stays_behind(database) && !is_within(database, "/usr"))
      block(text("the service uses the database {}", database), database);
  }
  for (const Path& folder : folders) {
    const auto is_in_it = [&](const Path& file) { return leads_into(file, folder); };
    if (!stays_behind(folder) || belongs_to_the_system(folder) || is_in_it(declared.dir) ||
        std::ranges::any_of(service.found.config_files, is_in_it) || TRY(to.has_files_in(folder)))
      continue;
    block(text("the service's config names the folder {}", folder), folder);
  }
  return {};
}

Status check_room_and_port(const Machine& from, const Machine& to, const ServiceDeclaration& service,
                           Changes& changes) {
  constexpr int64_t kib = 1024;
  const std::optional<int64_t> needed =
      parse_digits(trim(TRY(from.run(R"(du -skD "$1" 2>/dev/null | cut -f 1)", {service.dir}))));
  const std::optional<int64_t> room = parse_digits(trim(TRY(to.run(
      R"sh(path=$1; while [ ! -e "$path" ]; do path=$(dirname "$path"); done; df -k --output=avail "$path" | tail -n 1)sh",
      {service.dir}))));
  if (needed && room && *room < *needed) {
    changes.blockers.push_back(text("{} has {} free for {}, which holds {}", to.name(),
                                    format_bytes(*room * kib), service.dir, format_bytes(*needed * kib)));
  }
  // The move itself stops a service that installing its package has started there.
  std::vector<std::string> arguments = service.units();
  arguments.insert(arguments.begin(), text(":{:04X} [0:]* 0A ", service.port));
  if (service.port != 0 &&
      TRY(to.test(R"(grep -qs "$1" /proc/net/tcp /proc/net/tcp6; shift; ! systemctl is-active "$@")",
                  arguments)))
    changes.blockers.push_back(text("another program listens on port {} on {}", service.port, to.name()));
  return {};
}

}  // namespace rehome
