#include "plugins/runtimes/runtime-systemd/unit.h"

#include "plugins/lib/process/open_files.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/hooks/discovery.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/os/process.h"

namespace rehome::runtime {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_config_files = 500;

// A command is shown as "{ path=PATH ; argv[]=WORD WORD ; ignore_errors=no ; ... }".
std::string_view field_of(std::string_view command, std::string_view name) {
  return split_once(split_once(command, name).second, " ; ").first;
}

// What a service writes, or what comes with the system, is not its config.
bool may_be_config(const Path& path) {
  for (const char* place : {"/proc", "/sys", "/dev", "/run", "/var/run", "/tmp", "/var/tmp", "/var/log",
                            "/var/cache", "/bin", "/sbin", "/usr/bin", "/usr/sbin"}) {
    if (is_within(path, place)) return false;
  }
  return path.extension() != ".log" && path.extension() != ".pid" && !is_database(path);
}

}  // namespace

bool is_unit_name(std::string_view name) {
  return is_alphanumeric(name, "-_.@") && !name.starts_with('-') && name.find('.') != std::string_view::npos;
}

bool is_database(const Path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) &&
         with_own_descriptors([&] {
           return Result<bool>(looks_like_database(fs::canonical(path, error)));
         }).value_or(false);
}

Result<Unit> Unit::show(const Context& context, const std::string& name) {
  const Finished shown = TRY(run_command({.arguments = {"systemctl", "show", "--", name},
                                          .cancelled = [&] { return context.time_left() == 0ms; }}));
  if (shown.exit_status == 0) return Unit(Properties(shown.output));
  return caused_by(waiting(Code::unavailable, "systemd does not answer about {}", name),
                   std::string(trim(shown.errors)));
}

std::vector<std::string> Unit::words(const char* property) const {
  const std::string all = properties_.one(property);
  std::vector<std::string> found;
  for (const std::string_view word : split(all, ' ')) {
    if (!word.empty()) found.emplace_back(word);
  }
  return found;
}

std::vector<Path> Unit::files() const {
  std::vector<Path> found;
  for (const char* property : {"FragmentPath", "DropInPaths"}) {
    for (const Path file : words(property)) {
      // A folder such as service.d applies to every unit of the machine.
      const bool is_general =
          std::string_view(property) == "DropInPaths" && !is_unit_name(file.parent_path().stem().native());
      if (file.filename() != own_drop_in && !is_general && !is_within(file, "/run")) found.push_back(file);
    }
  }
  return found;
}

Path Unit::program() const { return field_of(properties_.one("ExecStart"), "path="); }

std::vector<Path> Unit::named_paths() const {
  std::string all = properties_.one("Environment");
  for (const char* property : {"ExecStartPre", "ExecStart", "ExecStartPost"}) {
    for (const std::string& command : properties_.all(property))
      all += text(" {} {}", field_of(command, "path="), field_of(command, "argv[]="));
  }
  const Path base = replace_all(properties_.one("WorkingDirectory"), "!", "");
  std::vector<Path> paths;
  for (std::string_view word : split(all, ' ')) {
    word = word.substr(word.rfind('=') + 1);
    word = word.substr(0, word.find_first_of("\"'?", 1));
    for (const std::string_view scheme : {"\"", "'", "sqlite://", "sqlite:", "file:"})
      word.remove_prefix(word.starts_with(scheme) ? scheme.size() : 0);
    if (word.starts_with('/') || (!word.empty() && !word.starts_with('-') && base.is_absolute()))
      paths.push_back((base / word).lexically_normal());
  }
  return paths;
}

std::vector<Path> Unit::config_files(const Path& dir) const {
  std::vector<Path> named = named_paths();
  for (const std::string& value : properties_.all("EnvironmentFiles"))
    named.emplace_back(value.substr(0, value.rfind(" (")));
  for (const std::string& name : words("ConfigurationDirectory")) named.push_back(Path("/etc") / name);
  named.push_back(Path("/etc") / Path(properties_.one("Id")).stem());
  std::set<Path> files;
  std::error_code error;
  for (const Path& path : named) {
    if (fs::is_regular_file(path, error)) files.insert(path);
    // /etc/ssl and the like are not one service's own.
    const bool is_own_folder =
        is_within(path, "/etc") && fs::is_directory(path, error) &&
        (path == named.back() ||
         std::ranges::count(words("ConfigurationDirectory"), path.filename().native()) > 0 ||
         path.native().find(named.back().filename().native()) != std::string::npos);
    if (!is_own_folder) continue;
    for (auto entry = fs::recursive_directory_iterator(path, error);
         entry != fs::recursive_directory_iterator() && files.size() < most_config_files;
         entry.increment(error)) {
      if (entry->is_regular_file(error)) files.insert(entry->path());
    }
  }
  std::erase_if(files, [&](const Path& file) {
    return file == program() || file.filename() == "launch.env" || leads_into(file, dir) ||
           !may_be_config(file);
  });
  return {files.begin(), files.end()};
}

}  // namespace rehome::runtime
