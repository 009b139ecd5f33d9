#include "core/agent/app_check.h"

#include <unistd.h>

#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/os/users.h"

namespace rehome {
namespace {

// A program in the instance's own directory, or on a PATH of the app's own, cannot be looked for.
bool is_installed(const App& app) {
  const std::string& program = app.command.front();
  if (program.find('{') != std::string::npos) return true;
  if (program.find('/') != std::string::npos)
    return !program.starts_with('/') || ::access(program.c_str(), X_OK) == 0;
  const char* path = std::getenv("PATH");
  if (path == nullptr || app.env.contains("PATH") || app.box_env.contains("PATH")) return true;
  for (const std::string_view folder : split(path, ':')) {
    if (::access((Path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

}  // namespace

std::string problem_with(const App& app) {
  const Result<User> user = find_user(app.user);
  if (!user && !app.user.empty()) {
    return text("its {} {} does not exist there; create it",
                app.user.find(':') == std::string::npos ? "user" : "user or group", app.user);
  }
  if (user && user->uid != ::geteuid() && ::geteuid() != 0) {
    return text("only an agent that runs as root can run it as user {}", app.user);
  }
  if (!app.command.empty() && !is_installed(app)) {
    const std::string& program = app.command.front();
    return program.starts_with('/') ? text("its program {} is not installed there", program)
                                    : text(
                                          "its program {} is not on the agent's PATH there; give its full "
                                          "path, or PATH under `env`",
                                          program);
  }
  if (app.dir.empty()) return "";
  const std::string why = why_no_landing(behind_symlinks(app.dir));
  return why.empty() ? "" : text("nothing can land at {}, as {}", app.dir, why);
}

Status require_runnable(const App& app) {
  if (!app.is_known())
    return failure(Code::invalid, "the target does not know app {}; add it to `apps` there", app.name);
  const std::string problem = problem_with(app);
  return problem.empty() ? Status()
                         : failure(Code::invalid, "the target cannot run app {}: {}", app.name, problem);
}

}  // namespace rehome
