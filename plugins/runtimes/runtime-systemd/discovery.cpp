#include "plugins/runtimes/runtime-systemd/discovery.h"

#include <arpa/inet.h>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/listening.h"
#include "plugins/runtimes/runtime-systemd/unit.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/box/disk.h"

namespace rehome::runtime {
namespace {

// Returns the targets of the descriptors of all of the unit's processes.
Result<std::set<std::string>> open_by(const Unit& unit) {
  const std::optional<Process> main =
      TRY(find_process(parse_digits(unit.properties().one("MainPID")).value_or(0)));
  std::set<std::string> targets;
  if (!main) return targets;
  for (const Process& process : TRY(service_members({main->id}, TRY(list_processes())))) {
    for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>()))
      targets.insert(each.target);
  }
  return targets;
}

Result<std::vector<ServiceListener>> listeners_among(const std::set<std::string>& sockets) {
  std::vector<ServiceListener> found;
  for (const auto& [name, local] : TRY(listening_addresses(0))) {
    if (!sockets.contains(name)) continue;
    std::array<char, INET6_ADDRSTRLEN> shown{};
    ::inet_ntop(local.ip.size() == 4 ? AF_INET : AF_INET6, local.ip.data(), shown.data(), shown.size());
    const std::string address = shown.data();
    found.push_back(
        {address, local.port, address == "0.0.0.0" || address == "::" || address.ends_with("127.0.0.1")});
  }
  return found;
}

// A directory that holds other programs' files too must not be moved away.
bool may_be_data_directory(const Path& dir) {
  static const std::set<Path> shared{"/var/lib",   "/var/lib/private", "/var/www", "/var/db",    "/var/opt",
                                     "/var/local", "/var/cache",       "/var/log", "/var/spool", "/var/tmp"};
  return dir.is_absolute() && dir.parent_path() != "/" && !shared.contains(dir) && !is_within(dir, "/usr") &&
         !is_within(dir, "/etc");
}

std::vector<Path> databases_directly_in(const Path& dir) {
  std::vector<Path> found;
  for (const std::string& name : list_directory(dir).value_or(std::vector<std::string>())) {
    if (is_database(dir / name)) found.push_back(dir / name);
  }
  return found;
}

// Prefers a directory that the unit declares, since uploads often lie beside the database's own folder.
Path directory_of(const Unit& unit, const std::vector<Path>& databases) {
  std::vector<Path> candidates;
  for (const std::string& name : unit.words("StateDirectory"))
    candidates.push_back(Path("/var/lib") / split(name, ':').front());
  if (databases.empty() && candidates.size() == 1) return candidates.front();
  candidates.emplace_back(replace_all(unit.properties().one("WorkingDirectory"), "!", ""));
  for (const Path& database : databases) candidates.push_back(database.parent_path());
  for (const Path& dir : candidates) {
    const bool has_all =
        databases.empty()
            ? !databases_directly_in(dir).empty()
            : std::ranges::all_of(databases, [&](const Path& each) { return leads_into(each, dir); });
    // The program must be on a box before the data is.
    if (has_all && may_be_data_directory(dir) && !leads_into(unit.program(), dir)) return dir;
  }
  return {};
}

Status add_triggers(Call& call, const Unit& unit, DiscoveredService& service) {
  for (const std::string& name : unit.words("TriggeredBy")) {
    const Unit trigger = TRY(Unit::show(call, name));
    if (!is_unit_name(name) || trigger.properties().one("ActiveState") != "active") continue;
    service.triggers.push_back(name);
    std::ranges::copy(trigger.files(), std::back_inserter(service.unit_files));
  }
  return {};
}

// Returns the files directly in `folders`, or one level below, by name.
std::multimap<std::string, Path> files_in(std::initializer_list<const char*> folders) {
  std::multimap<std::string, Path> files;
  for (const Path folder : folders) {
    for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
      files.emplace(name, folder / name);
      if (!name.ends_with(".d")) continue;
      for (const std::string& inner : list_directory(folder / name).value_or(std::vector<std::string>()))
        files.emplace(Path(name).stem(), folder / name / inner);
    }
  }
  return files;
}

bool mentions(const Path& file, const Path& dir) {
  const std::string content = read_file(file, size_t{1} << 20U).value_or("") + "\n";
  for (size_t at = content.find(dir.native()); at != std::string::npos;
       at = content.find(dir.native(), at + 1)) {
    if (!is_alphanumeric(content.substr(at + dir.native().size(), 1), "-_.")) return true;
  }
  return false;
}

// A service is a companion if a timer starts it, and its name extends this one's, as shop-cleanup does. Any
// other that uses the directory, such as the machine's backup, stays where it is.
Status add_neighbours(Call& call, const std::string& unit, DiscoveredService& service) {
  const std::string stem = Path(unit).stem();
  std::set<std::string> seen{unit};
  for (const auto& [name, file] :
       files_in({"/etc/systemd/system", "/usr/local/lib/systemd/system", "/lib/systemd/system"})) {
    if (!is_unit_name(name) || seen.contains(name) || std::ranges::count(service.triggers, name) > 0)
      continue;
    if (name.ends_with(".service") && !name.ends_with("@.service") &&
        (name.starts_with(stem + "-") || name.starts_with(stem + "_"))) {
      const Unit other = TRY(Unit::show(call, name));
      if (other.properties().one("TriggeredBy").ends_with(".timer")) {
        seen.insert(name);
        service.companions.push_back(name);
        std::ranges::copy(other.files(), std::back_inserter(service.unit_files));
        std::ranges::copy(other.config_files(service.dir), std::back_inserter(service.config_files));
        if (!is_within(other.program(), "/usr/bin") && !is_within(other.program(), "/bin") &&
            !leads_into(other.program(), service.dir))
          service.config_files.push_back(other.program());
        TRY(add_triggers(call, other, service));
        continue;
      }
    }
    if (!service.dir.empty() && mentions(file, service.dir) && seen.insert(name).second)
      service.others.push_back("the unit " + name);
  }
  return {};
}

void add_cron_jobs(DiscoveredService& service) {
  auto jobs = files_in({"/etc/cron.d", "/etc/cron.hourly", "/etc/cron.daily", "/etc/cron.weekly",
                        "/etc/cron.monthly", "/var/spool/cron", "/var/spool/cron/crontabs"});
  jobs.emplace("crontab", "/etc/crontab");
  for (const auto& [name, file] : jobs) {
    std::error_code error;
    const bool is_users_own = is_within(file, "/var/spool") && name == service.user;
    if (std::filesystem::is_regular_file(file, error) &&
        (is_users_own || (!service.dir.empty() && mentions(file, service.dir))))
      service.others.push_back(text("the cron jobs in {}", file));
  }
}

}  // namespace

Result<DiscoveredService> discover_service(Call& call, const DiscoveryRequest& request) {
  if (!is_unit_name(request.unit) || !request.unit.ends_with(".service"))
    return failure(Code::invalid, "that is not the name of a service; write it as shop.service");
  const Unit unit = TRY(Unit::show(call, request.unit));
  const Properties& properties = unit.properties();
  if (!unit.is_loaded() || properties.one("Id") != request.unit)
    return failure(Code::not_found,
                   "systemd has no unit {} that it can load; see `systemctl list-units --type=service`",
                   request.unit);

  DiscoveredService service{.running = properties.one("MainPID") != "0",
                            .enabled = properties.one("UnitFileState") == "enabled"};
  service.groups = unit.words("SupplementaryGroups");
  if (properties.one("DynamicUser") != "yes") {
    if (properties.one("User") != "root") service.user = properties.one("User");
    std::ranges::copy(unit.words("Group"), std::back_inserter(service.groups));
  }
  service.program = unit.program();
  const std::set<std::string> open = TRY(open_by(unit));
  std::vector<Path> used = unit.named_paths();
  used.insert(used.end(), open.begin(), open.end());
  std::set<Path> databases;
  std::ranges::copy_if(used, std::inserter(databases, databases.end()),
                       [](const Path& each) { return each.is_absolute() && is_database(each); });
  service.databases.assign(databases.begin(), databases.end());
  service.dir = request.dir.empty() ? directory_of(unit, service.databases) : request.dir;
  service.listeners = TRY(listeners_among(open));
  service.unit_files = unit.files();
  service.config_files = unit.config_files(service.dir);
  TRY(add_triggers(call, unit, service));
  TRY(add_neighbours(call, request.unit, service));
  add_cron_jobs(service);
  std::ranges::sort(service.config_files);
  service.config_files.erase(std::unique(service.config_files.begin(), service.config_files.end()),
                             service.config_files.end());
  return service;
}

}  // namespace rehome::runtime
