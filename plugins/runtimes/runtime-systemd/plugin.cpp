// runtime-systemd: runs an instance as a systemd service, together with its sockets and timers. It is
// runtime-command with the commands built in, and it can also describe a service and tell two boxes' copies
// of it apart.
#include <fcntl.h>

#include "plugins/lib/service/service_hooks.h"
#include "plugins/runtimes/runtime-systemd/discovery.h"
#include "plugins/runtimes/runtime-systemd/unit.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/disk.h"

namespace rehome::runtime {
namespace {

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "unit": {"type": "string", "default": "{app}.service",
             "description": "The service. {app} and {host} are filled in."},
    "triggers": {"type": "array", "items": {"type": "string"}, "default": [],
                 "description": "The socket, timer and path units that are started and stopped with it."},
    "companions": {"type": "array", "items": {"type": "string"}, "default": [],
                   "description": "Other services that use its data, and are stopped with it."}
  }
})";

struct Units {
  std::string unit;
  std::vector<std::string> triggers;
  std::vector<std::string> companions;
  REHOME_FIELDS(unit, triggers, companions)
};

ManagerCommands commands_for(const Units& units) {
  ManagerCommands commands{
      {"systemctl", "start"}, {"systemctl", "stop"}, {"systemctl", "show", "--property=MainPID", "--value"}};
  commands.guarded = {
      "sh", "-ec",
      R"(for unit; do systemctl show --property=ExecCondition "$unit" | grep -qF " guard $0 "; done)",
      "{host}"};
  for (Arguments* each : {&commands.start, &commands.stop})
    std::ranges::copy(units.triggers, std::back_inserter(*each));
  for (Arguments* each : {&commands.stop, &commands.guarded})
    std::ranges::copy(units.companions, std::back_inserter(*each));
  for (Arguments* each : {&commands.start, &commands.stop, &commands.status, &commands.guarded})
    each->push_back(units.unit);
  commands.logs = {"journalctl", "--no-pager", "--lines={lines}", "--unit=" + units.unit};
  for (const std::string& companion : units.companions) commands.logs.push_back("--unit=" + companion);
  return commands;
}

// runtime.check is called at every heartbeat, so a file is hashed again only when it has changed.
// Thread-safe.
class FileDigests {
 public:
  // Returns an empty string for a file that cannot be read.
  std::string of(const Path& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return "";
    const std::string stamp =
        text("{} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    const Lock lock(mutex_);
    auto& [known_stamp, digest] = known_[path];
    if (std::exchange(known_stamp, stamp) != stamp) digest = hash(path).value_or("");
    return digest;
  }

 private:
  static Result<std::string> hash(const Path& path) {
    const File file = TRY(File::open(path, O_RDONLY));
    Sha256 hasher;
    std::string buffer(size_t{256} << 10U, '\0');
    for (int64_t at = 0;;) {
      const size_t count = TRY(file.read_at(at, buffer));
      if (count == 0) return hasher.finish().str();
      hasher.update({buffer.data(), count});
      at += static_cast<int64_t>(count);
    }
  }

  Mutex mutex_;
  std::map<Path, std::pair<std::string, std::string>> known_ GUARDED_BY(mutex_);
};

// The shared handlers take the plugin's state for its base class.
struct SystemdManager : ServiceManager {
  explicit SystemdManager(const Units& given) : ServiceManager(commands_for(given)), units(given) {}
  const Units units;
  FileDigests digests;
};

Result<RuntimeWarnings> check_unit(Call& call, const InstanceRequest& request) {
  RuntimeWarnings found = TRY(check_service(call, request));
  const Instance& instance = request.instance;
  auto& manager = static_cast<SystemdManager&>(call.state<ServiceManager>());
  std::vector<std::string> names{manager.units.unit};
  for (const auto* more : {&manager.units.triggers, &manager.units.companions})
    names.insert(names.end(), more->begin(), more->end());
  for (const std::string& pattern : names) {
    const std::string name =
        replace_all(replace_all(pattern, "{app}", instance.app.name.str()), "{host}", instance.host.str());
    const Unit unit = TRY(Unit::show(call, name));
    if (!unit.is_loaded() && found.cannot_start.empty())
      found.cannot_start =
          text("systemd has no unit {}; install it, and run `systemctl daemon-reload`", name);
    for (const Path& file : unit.files()) found.parts["the unit " + name] += manager.digests.of(file);
    for (const Path& file : unit.config_files(instance.dir))
      found.parts[text("the file {}", file)] = manager.digests.of(file);
    if (pattern != manager.units.unit) continue;
    found.parts["the user"] = text("{} {} {}", unit.properties().one("User"), unit.properties().one("Group"),
                                   unit.properties().one("SupplementaryGroups"));
    if (!leads_into(unit.program(), instance.dir))
      found.parts[program_part] = manager.digests.of(unit.program());
  }
  return found;
}

Result<std::shared_ptr<void>> start(const Setup& setup) {
  const Units units = TRY(decode<Units>(setup.config));
  std::vector<std::string> names = units.triggers;
  names.insert(names.end(), units.companions.begin(), units.companions.end());
  names.push_back(units.unit);
  for (const std::string& name : names) {
    if (!is_unit_name(replace_all(replace_all(name, "{app}", "a"), "{host}", "h")))
      return failure(Code::invalid, "'{}' is not the name of a unit, such as shop.service",
                     escape_controls(name));
  }
  return std::shared_ptr<ServiceManager>(std::make_shared<SystemdManager>(units));
}

sdk::Plugin describe() {
  Provider provider("runtime-systemd");
  provider.config_schema(schema);
  provider.keep(start);
  provide_service_hooks(provider);
  provider.provide(hooks::runtime_check, check_unit);
  provider.provide(hooks::service_discover, discover_service);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::runtime

REHOME_EXPORT_PLUGIN(rehome::runtime::describe)
