#include "plugins/lib/runtime/outside_use.h"

#include <algorithm>
#include <utility>

#include "plugins/lib/files/tree_walk.h"
#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome::runtime {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_listed = 100;
// How many entries are examined in a folder that the app's configuration names.
constexpr size_t most_entries = 1000;
constexpr size_t largest_config = size_t{256} << 10U;
constexpr const char* written_by_app = "the app writes to it";

// These variables describe a process's surroundings, and not where it keeps data.
bool is_general_variable(std::string_view variable) {
  return variable == "HOME" || variable == "PWD" || variable == "OLDPWD" || variable == "PATH" ||
         variable == "_" || variable == "TMPDIR" || variable == "SHELL" || variable == "LD_LIBRARY_PATH" ||
         variable == "PYTHONPATH";
}

Result<std::vector<LaunchText>> texts_of(const Process& process) {
  App launched;
  const std::string arguments = TRY(read_proc_file(process.proc / "cmdline")).value_or("");
  for (const std::string_view argument : split(arguments, '\0')) launched.command.emplace_back(argument);
  Variables variables;
  const std::string environment = TRY(read_proc_file(process.proc / "environ")).value_or("");
  for (const std::string_view entry : split(environment, '\0')) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name != entry && is_variable_name(name) && !is_general_variable(name))
      variables[std::string(name)] = entry.substr(name.size() + 1);
  }
  return launch_texts(launched, variables);
}

std::optional<struct stat> status_of(const Path& path) {
  struct stat found {};
  return ::stat(path.c_str(), &found) == 0 ? std::optional(found) : std::nullopt;
}

// Judges by the name, so that an upload or a dump which happens to contain a path does not count.
bool is_config_file(const Path& path) {
  static const Patterns names({"*.conf", "*.config", "*.cfg", "*.cnf", "*.ini", "*.yaml", "*.yml", "*.toml",
                               "*.json", "*.env", ".env", "*.properties", "*.xml", "config", "config.*",
                               "settings.*"});
  if (!names.matches(path.filename().native())) return false;
  const std::optional<struct stat> found = status_of(path);
  return found && S_ISREG(found->st_mode) && found->st_size > 0 &&
         std::cmp_less_equal(found->st_size, largest_config);
}

}  // namespace

OutsideUse::OutsideUse(const Instance& instance, const InstanceDirMatcher& directory, Time started)
    : instance_(instance),
      directory_(directory),
      started_(started),
      allowed_(fill_placeholders(instance.app.outside, instance)) {}

bool OutsideUse::should_report(const Path& path, const std::string& root) const {
  return path.is_absolute() && !directory_.below(path, root) && !directory_.below(path / "", root) &&
         !allowed_.covers(path.relative_path().native());
}

Status OutsideUse::add_descriptors(const std::vector<Process>& members) {
  for (const Process& process : members) {
    const std::string root = directory_.root_of(process);
    for (const Descriptor& descriptor : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
      const Path path = descriptor.target;
      if (!should_report(path, root)) continue;
      const std::optional<struct stat> found = status_of(link_of(process, descriptor));
      if (!found || !S_ISREG(found->st_mode) || found->st_nlink == 0) continue;
      if (looks_like_database(link_of(process, descriptor)) || looks_like_database(root + path.native())) {
        databases_.insert(path);
      } else if (path == without_sidecar_suffix(path) && descriptor.number > STDERR_FILENO &&
                 !is_incidental(path, started_) && TRY(is_open_for_writing(process, descriptor))) {
        others_[path] = written_by_app;
      }
    }
  }
  return {};
}

void OutsideUse::add_observed(const Usage& usage) {
  for (const Path& path : usage.outside_databases) {
    if (should_report(path, "") && status_of(path)) databases_.insert(path);
  }
  for (const Path& path : usage.outside_writes) {
    // The app's supervisor writes in the run directory.
    if (!should_report(path, "") || !status_of(path) || is_within(path, instance_.run_dir)) continue;
    // A new database is empty at first.
    if (looks_like_database(path)) {
      databases_.insert(path);
    } else {
      others_[path] = written_by_app;
    }
  }
}

Status OutsideUse::add_named_paths(const std::vector<Process>& members, std::optional<uid_t> user) {
  for (const Process& process : members) {
    if (const std::optional<struct stat> found = status_of(process.proc)) users_.insert(found->st_uid);
  }
  if (user) users_ = {*user};
  bool is_contained = false;
  for (const Process& process : members) {
    const std::string root = directory_.root_of(process);
    is_contained = is_contained || !root.empty();
    std::error_code hidden;
    add_texts(TRY(texts_of(process)), fs::read_symlink(process.proc / "cwd", hidden), root);
  }
  if (is_contained) return {};
  App app{.command = fill_placeholders(instance_.app.command, instance_)};
  Variables variables = TRY(launch_variables(instance_));
  std::erase_if(variables, [](const auto& variable) { return is_general_variable(variable.first); });
  add_texts(launch_texts(app, variables), instance_.dir, "");
  return {};
}

void OutsideUse::add_texts(const std::vector<LaunchText>& texts, const Path& working_directory,
                           const std::string& root) {
  for (const LaunchText& each : texts) {
    for (const Path& written : possible_paths(each.value)) {
      const Path path = (working_directory / written).lexically_normal();
      if (path.is_absolute() && is_config_file(root + path.native())) named_files_.emplace(root, path);
      // Any word could be a relative path, so a bare one counts only as the name of a database.
      if (path.is_absolute() && (written.has_parent_path() || looks_like_database(root + path.native())))
        add_target(path, root, each.origin + " names it");
    }
  }
}

void OutsideUse::add_config_files() {
  const std::string& name = instance_.app.name.str();
  for (const Path& folder : {instance_.dir, Path("/etc") / name}) {
    for (const std::string& entry : list_directory(folder).value_or(std::vector<std::string>())) {
      if (is_config_file(folder / entry)) named_files_.emplace("", folder / entry);
    }
  }
  for (const auto& [root, file] : named_files_) {
    const std::string content = read_file(root + file.native(), largest_config).value_or("");
    for (const std::string_view line : split(content, '\n')) {
      const std::string_view setting = trim(line);
      if (setting.find('/') == std::string_view::npos || setting.starts_with('#') ||
          setting.starts_with(';') || setting.starts_with("//"))
        continue;
      for (const Path& path : possible_paths(setting)) {
        if (path.is_absolute() && looks_like_database(root + path.native())) add_target(path, root, "");
      }
    }
  }
}

Status OutsideUse::add_symlinks() {
  const Patterns excluded(instance_.app.selection.exclude);
  return walk_tree(instance_.dir, [&](const Path& path, fs::file_type type) -> Result<Descend> {
    if (is_reserved(path.native()) || excluded.matches(path.native())) return Descend::no;
    // The survey lists the symlink itself as staying behind.
    if (type == fs::file_type::symlink) add_target(instance_.dir / path, "", "");
    return Descend::yes;
  });
}

// Adds the file or folder that `path` leads to. If `evidence` is empty, only databases are added.
void OutsideUse::add_target(const Path& path, const std::string& root, const std::string& evidence) {
  std::error_code absent;
  Path real = root.empty() ? fs::canonical(path, absent) : path;
  if (!real.has_filename()) real = real.parent_path();
  const std::optional<struct stat> found = status_of(root + real.native());
  if (absent || !found || !should_report(real, root) || allowed_.covers(path.relative_path().native()))
    return;
  if (S_ISDIR(found->st_mode)) {
    if (!is_within(directory_.path_of(""), real) && !is_incidental(real, started_))
      add_folder(real, root, may_write(*found) ? evidence : "");
  } else if (looks_like_database(root + real.native())) {
    databases_.insert(real);
  } else if (S_ISREG(found->st_mode) && !evidence.empty() && may_write(*found) &&
             Time::of(found->st_mtim) >= started_ && !is_incidental(real, started_)) {
    others_.try_emplace(real, evidence);
  }
}

void OutsideUse::add_folder(const Path& folder, const std::string& root, const std::string& evidence) {
  std::error_code error;
  size_t seen = 0;
  for (fs::directory_iterator each(root + folder.native(), error), end;
       !error && each != end && seen < most_entries; each.increment(error), ++seen) {
    const Path path = folder / each->path().filename();
    if (!should_report(path, root)) continue;
    if (std::error_code gone; !each->is_symlink(gone) && looks_like_database(each->path())) {
      databases_.insert(path);
    } else if (!evidence.empty() && !is_incidental(path, started_)) {
      others_.try_emplace(folder, evidence);
    }
  }
}

bool OutsideUse::may_write(const struct stat& status) const {
  return users_.empty() || users_.contains(0) || users_.contains(status.st_uid) ||
         (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

std::vector<OutsidePath> OutsideUse::others() const {
  std::vector<OutsidePath> listed;
  for (const auto& [path, evidence] : others_) {
    if (listed.size() < most_listed && !databases_.contains(path)) listed.push_back({path, evidence});
  }
  return listed;
}

}  // namespace rehome::runtime
