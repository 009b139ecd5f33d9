#include "plugins/lib/service/systemd_unit.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>

#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/disk.h"

namespace rehome::runtime {
namespace {

constexpr const char* wanted_properties =
    "--property=Id,LoadState,User,Group,SupplementaryGroups,DynamicUser,RootDirectory,RootImage,BindPaths,"
    "BindReadOnlyPaths,ExecStart,ExecStartPre,WorkingDirectory,EnvironmentFiles,RuntimeDirectory,"
    "StateDirectory,CacheDirectory,LogsDirectory,ConfigurationDirectory";

// Returns false only if the lookup worked and found no such user or group.
template <class Entry>
bool may_exist(int (*look_up)(const char*, Entry*, char*, size_t, Entry**), std::string_view name) {
  if (name.find_first_not_of("0123456789") == std::string_view::npos) return true;
  Entry entry{};
  Entry* found = nullptr;
  std::vector<char> buffer(size_t{64} << 10U);
  return look_up(std::string(name).c_str(), &entry, buffer.data(), buffer.size(), &found) != 0 ||
         found != nullptr;
}

std::string missing_account(const Properties& unit) {
  const std::string user = unit.one("User");
  const bool is_dynamic = unit.one("DynamicUser") == "yes";
  if (!is_dynamic && !may_exist(::getpwnam_r, user)) return text("User={}, and there is no such user", user);
  if (const std::string group = unit.one("Group"); !is_dynamic && !may_exist(::getgrnam_r, group))
    return text("Group={}, and there is no such group", group);
  const std::string others = unit.one("SupplementaryGroups");
  for (const std::string_view group : split(others, ' ')) {
    if (!may_exist(::getgrnam_r, group))
      return text("SupplementaryGroups={}, and there is no such group", group);
  }
  return "";
}

// Returns true if the path is absent, and neither the move nor systemd would create it.
bool stays_absent(const Path& path, const Properties& unit, const Instance& instance) {
  if (!path.is_absolute() || path == launch_file(instance)) return false;
  std::error_code error;
  if (std::filesystem::status(path, error).type() != std::filesystem::file_type::not_found) return false;
  const auto overlap = [](const Path& one, const Path& other) {
    return is_within(one, other) || is_within(other, one);
  };
  for (const Path& dir : {instance.dir, Path(replace_all(instance.app.dir, "{host}", instance.host.str()))}) {
    if (!dir.empty() && overlap(path, dir)) return false;
  }
  for (const auto& [property, parent] : {std::pair{"RuntimeDirectory", "/run"},
                                         {"StateDirectory", "/var/lib"},
                                         {"CacheDirectory", "/var/cache"},
                                         {"LogsDirectory", "/var/log"},
                                         {"ConfigurationDirectory", "/etc"}}) {
    const std::string names = unit.one(property);
    for (const std::string_view name : split(names, ' ')) {
      if (!name.empty() && is_within(path, Path(parent) / name)) return false;
    }
  }
  // Another unit may make it at any time.
  return !is_within(path, "/run");
}

std::string missing_path(const Properties& unit, const Instance& instance) {
  // "PATH (ignore_errors=no)". systemd reads these outside the service's own view of the file system.
  constexpr std::string_view required = " (ignore_errors=no)";
  const bool has_preparation = !unit.all("ExecStartPre").empty();
  for (const std::string& value : unit.all("EnvironmentFiles")) {
    const std::string file = value.substr(0, value.rfind(" ("));
    if (value.ends_with(required) && file.find_first_of("*?[") == std::string::npos &&
        stays_absent(file, unit, instance))
      return text("EnvironmentFile={}, and there is no such file", file);
  }
  for (const char* view : {"RootDirectory", "RootImage", "BindPaths", "BindReadOnlyPaths"}) {
    if (!unit.all(view).empty()) return "";
  }
  // An optional directory begins with "!", and so is no absolute path.
  if (const std::string dir = unit.one("WorkingDirectory");
      !has_preparation && stays_absent(dir, unit, instance))
    return text("WorkingDirectory={}, and there is no such directory", dir);
  // "{ path=PATH ; argv[]=... ; ignore_errors=no ; ... }". Only the first command cannot have been installed
  // by an earlier one.
  constexpr std::string_view before_path = "{ path=";
  const char* first = has_preparation ? "ExecStartPre" : "ExecStart";
  const std::string command = unit.all(first).empty() ? "" : unit.all(first).front();
  if (!command.starts_with(before_path) || command.find(" ; ignore_errors=no") == std::string::npos)
    return "";
  const std::string program = command.substr(before_path.size(), command.find(" ; ") - before_path.size());
  return stays_absent(program, unit, instance) ? text("{}={}, and there is no such program", first, program)
                                               : "";
}

}  // namespace

std::optional<SystemdUnit> SystemdUnit::started_by(const Call& call, const Instance& instance,
                                                   const Arguments& start) {
  const auto program = std::ranges::find_if(
      start, [](const std::string& word) { return Path(word).filename() == "systemctl"; });
  const auto verb = std::find_if(
      program, start.end(), [](const std::string& word) { return word == "start" || word == "restart"; });
  if (start.end() - verb < 2 || start.back().starts_with('-')) return std::nullopt;
  return SystemdUnit(call, instance, start, static_cast<size_t>(verb - start.begin()));
}

Arguments SystemdUnit::command(const char* verb, const std::string& unit) const {
  Arguments words = start_;
  words.at(verb_) = verb;
  // The start command may name the unit's sockets and timers before it.
  const auto is_trigger = [](const std::string& word) {
    return word.ends_with(".socket") || word.ends_with(".timer") || word.ends_with(".path");
  };
  words.pop_back();
  words.erase(std::remove_if(words.begin() + static_cast<ptrdiff_t>(verb_), words.end(), is_trigger),
              words.end());
  words.push_back(unit);
  return words;
}

std::string SystemdUnit::property(const char* name) const {
  Arguments show = command("show", text("--property={}", name));
  show.push_back(start_.back());
  return Properties(output_of(call_, instance_, "start", show).value_or("")).one(name);
}

std::vector<std::string> SystemdUnit::triggers() const {
  const std::string names = property("TriggeredBy");
  std::vector<std::string> units;
  for (const std::string_view name : split(names, ' ')) {
    if (!name.empty()) units.emplace_back(name);
  }
  return units;
}

bool SystemdUnit::was_refused() const {
  const std::string result = property("Result");
  return result == "exec-condition" || result == "start-limit-hit";
}

bool SystemdUnit::reset_start_limit(std::vector<std::string> triggers) const {
  const auto systemctl = [&](const char* verb, const std::string& unit) {
    return run_manager_command(call_, instance_, "start", command(verb, unit), call_.time_left()).has_value();
  };
  const std::string& service = start_.back();
  const bool is_reset = systemctl("reset-failed", service);
  if (is_reset && triggers.empty()) triggers = {service.substr(0, service.rfind(".service")) + ".socket"};
  for (const std::string& trigger : triggers) {
    if (systemctl("is-failed", trigger) && systemctl("reset-failed", trigger)) systemctl("start", trigger);
  }
  return is_reset;
}

// Returns false if systemctl may be talking to a container or another host, whose accounts and paths the
// agent cannot check.
bool SystemdUnit::manages_this_box() const {
  const bool is_plain =
      Path(start_.front()).filename() == "systemctl" || Path(start_.front()).filename() == "sudo";
  return is_plain && std::ranges::none_of(start_, [](const std::string& word) {
           return word.starts_with("-M") || word.starts_with("--machine") || word.starts_with("-H") ||
                  word.starts_with("--host");
         });
}

Result<std::optional<Properties>> SystemdUnit::execution_properties() const {
  if (!manages_this_box() || std::ranges::count(start_, "--user") > 0) return std::nullopt;
  const Arguments show{
      "systemctl", "show",
      "--property=User,Group,SupplementaryGroups,DynamicUser,UMask,Environment,EnvironmentFiles",
      start_.back()};
  return Properties(TRY(output_of(call_, instance_, "start", show)));
}

Arguments SystemdUnit::journal_command() const {
  if (!manages_this_box()) return {};
  const char* option = std::ranges::count(start_, "--user") > 0 ? "--user-unit=" : "--unit=";
  return {"journalctl", "--no-pager", "--lines={lines}", option + start_.back()};
}

Result<std::string> SystemdUnit::why_cannot_start(bool may_be_masked) const {
  Arguments show = command("show", wanted_properties);
  show.push_back(start_.back());
  // An agent that may run only the configured commands, as through sudo, cannot tell.
  const Result<std::string> output = output_of(call_, instance_, "start", show);
  if (!output && output.error().outcome == Outcome::fail) return "";
  const Properties unit(TRY(output));
  const std::string name = escape_controls(unit.one("Id").empty() ? "the unit" : unit.one("Id"));
  const std::string state = unit.one("LoadState");
  if (state == "not-found")
    return text("systemd has no unit {}; install it, and run `systemctl daemon-reload`", name);
  if (state == "error" || state == "bad-setting")
    return text("systemd cannot load {0}; see `systemctl status {0}`", name);
  if (state == "masked" && !may_be_masked) return text("{0} is masked; run `systemctl unmask {0}`", name);
  if (state != "loaded" || !manages_this_box()) return "";
  std::string missing = missing_account(unit);
  if (missing.empty()) missing = missing_path(unit, instance_);
  return missing.empty() ? "" : text("{} has {}; create it", name, escape_controls(missing));
}

}  // namespace rehome::runtime
