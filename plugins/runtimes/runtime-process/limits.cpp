#include "plugins/runtimes/runtime-process/limits.h"

#include <algorithm>
#include <array>

#include "plugins/lib/runtime/control_group.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::runtime {
namespace {

// One key of `limits`, as the kernel takes it.
struct Control {
  const char* key;
  const char* controller;
  const char* file;
  bool is_set;
  std::string value;
};

std::array<Control, 3> controls_of(const App& app) {
  const Limits limits = app.limits.value_or(Limits());
  constexpr int64_t period_us = 100'000;
  const auto or_max = [](int64_t amount) { return amount != 0 ? std::to_string(amount) : "max"; };
  return {{{"memory", "memory", "memory.max", limits.memory != 0, or_max(limits.memory)},
           {"cpu", "cpu", "cpu.max", limits.cpu_percent != 0,
            text("{} {}", or_max(limits.cpu_percent * period_us / 100), period_us)},
           {"processes", "pids", "pids.max", limits.processes != 0, or_max(limits.processes)}}};
}

bool has_file(const Path& path) { return ::access(path.c_str(), F_OK) == 0; }

bool lists(const Path& file, std::string_view controller) {
  const std::string names = read_file(file).value_or("");
  return std::ranges::count(split(trim(names), ' '), controller) > 0;
}

// Returns why groups below `parent` cannot have the controller, as a clause, or an empty string if they can.
std::string why_no_controller(const Path& parent, const char* controller) {
  const Path nearest = has_file(parent) ? parent : parent.parent_path();
  if (!has_file(nearest / "cgroup.controllers")) return text("{} is not in a cgroup v2 hierarchy", parent);
  if (!lists(nearest / "cgroup.controllers", controller))
    return text("cgroup v2 does not offer the controller in {}", nearest);
  if (::faccessat(AT_FDCWD, nearest.c_str(), W_OK, AT_EACCESS) != 0)
    return text("this user may not write to {}; name a delegated group as runtime-process's `cgroup`",
                nearest);
  // Only the real top of the hierarchy, which has no cgroup.type, may have both processes and limited groups.
  if (has_file(nearest / "cgroup.type") && !read_file(nearest / "cgroup.procs").value_or("").empty())
    return text("{} has processes of its own; name an empty group as runtime-process's `cgroup`", nearest);
  return "";
}

Status enable_below(const Path& group, const char* controller) {
  const Path file = group / "cgroup.subtree_control";
  return lists(file, controller) ? Status() : write_control_file(file, text("+{}", controller));
}

Status make_group(const Path& group) {
  // Readable by all, since runtimes such as the JVM size themselves by their group's limits.
  constexpr mode_t readable = 0755;
  if (::mkdir(group.c_str(), readable) == 0) {
    ::chmod(group.c_str(), readable);
  } else if (errno != EEXIST) {
    return os_error(errno, "cannot create", group.native());
  }
  return {};
}

// The suffix tells apart two boxes on one machine, and keeps a host name from being that of a kernel's file.
std::string group_name(const Instance& instance) {
  constexpr size_t longest_host = 240;
  return text("{}@{}", instance.host.str().substr(0, longest_host),
              sha256(instance.run_dir.native()).str().substr(0, 8));
}

}  // namespace

Path InstanceGroups::parent() const {
  if (!parent_.empty()) return parent_;
  const Path beside_v1 = "/sys/fs/cgroup/unified";
  return (has_file(beside_v1 / "cgroup.controllers") ? beside_v1 : beside_v1.parent_path()) / "rehome";
}

std::string InstanceGroups::warning_about(const App& app) const {
  std::vector<std::string> keys;
  std::string first_reason;
  for (const Control& control : controls_of(app)) {
    const std::string why = control.is_set ? why_no_controller(parent(), control.controller) : "";
    if (!why.empty()) keys.emplace_back(control.key);
    if (first_reason.empty()) first_reason = why;
  }
  if (keys.empty()) return "";
  return text("app {} runs without its `limits` on {} on this box, as {}", app.name, join(keys),
              first_reason);
}

Result<Path> InstanceGroups::prepare(const Instance& instance) const {
  const Path above = parent();
  const std::array controls = controls_of(instance.app);
  std::vector<const char*> controllers;
  for (const Control& control : controls) {
    if (control.is_set && why_no_controller(above, control.controller).empty())
      controllers.push_back(control.controller);
  }
  if (controllers.empty()) return Path();
  if (!has_file(above)) {
    // All that there are, since a later instance may need another one.
    for (const Control& control : controls) {
      if (why_no_controller(above, control.controller).empty())
        TRY(enable_below(above.parent_path(), control.controller));
    }
    TRY(make_group(above));
  }
  for (const char* controller : controllers) TRY(enable_below(above, controller));

  const Path group = above / group_name(instance);
  TRY(make_group(group));
  for (const Control& control : controls) {
    // A limit that was taken out of the config may be left from the last start.
    if (std::ranges::count(controllers, control.controller) > 0 || has_file(group / control.file))
      TRY(write_control_file(group / control.file, control.value));
  }
  // Otherwise an app that is over its limit would fill the swap instead.
  if (has_file(group / "memory.swap.max"))
    TRY(write_control_file(group / "memory.swap.max", instance.app.limits->memory != 0 ? "0" : "max"));
  return group;
}

Path InstanceGroups::find(const Instance& instance) const {
  const Path group = parent() / group_name(instance);
  return has_file(group) ? group : Path();
}

void InstanceGroups::remove(const Instance& instance) const {
  if (const Path group = find(instance); !group.empty()) ::rmdir(group.c_str());
}

}  // namespace rehome::runtime
