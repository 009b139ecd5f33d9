#include "plugins/lib/service/service_access.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <cstring>

#include "plugins/lib/process/credentials.h"
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/execs.h"
#include "plugins/lib/runtime/run_dir.h"
#include "plugins/lib/service/service_manager.h"
#include "plugins/lib/service/systemd_unit.h"
#include "sdk/internal/env/env_file.h"

namespace rehome::runtime {
namespace {

// How a command is to run. `plan` has its user and directory.
struct Surroundings {
  ExecPlan plan;
  Variables variables;
};

// Splits the value of a property such as Environment, in which systemctl puts a word with special characters
// in double quotes, with backslash escapes.
std::vector<std::string> quoted_words(std::string_view value) {
  std::vector<std::string> words(1);
  bool is_quoted = false;
  for (size_t at = 0; at < value.size(); ++at) {
    if (value[at] == '"') {
      is_quoted = !is_quoted;
    } else if (value[at] == ' ' && !is_quoted) {
      words.emplace_back();
    } else if (value[at] == '\\' && at + 1 < value.size()) {
      const size_t known = std::string_view("abfnrtv").find(value[++at]);
      words.back() += known == std::string_view::npos ? value[at] : std::string_view("\a\b\f\n\r\t\v")[known];
    } else {
      words.back() += value[at];
    }
  }
  std::erase(words, "");
  return words;
}

void assign(Variables& variables, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals != 0 && equals != std::string_view::npos)
    variables[std::string(assignment.substr(0, equals))] = assignment.substr(equals + 1);
}

Status add_environment_files(const Properties& unit, Variables& variables) {
  // "PATTERN (ignore_errors=no)".
  for (const std::string& value : unit.all("EnvironmentFiles")) {
    glob_t found{};
    ::glob(value.substr(0, value.rfind(" (")).c_str(), 0, nullptr, &found);
    const std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    ::globfree(&found);
    for (const std::string& file : files) {
      const std::string content = TRY(read_file(file));
      for (const auto& [name, set] : TRY(read_env_file(content, file, EnvFormat::systemd)).variables)
        variables[name] = set;
    }
  }
  return {};
}

Result<User> owner_of_directory(const Instance& instance) {
  const struct stat dir = TRY(TRY(File::open(instance.dir, O_PATH)).status());
  return find_user(text("{}:{}", dir.st_uid, dir.st_gid));
}

Result<Surroundings> surroundings_in_unit(const Instance& instance, const Properties& unit, bool is_running) {
  if (!is_running && unit.one("DynamicUser") == "yes") {
    return failure(Code::invalid, "the service of {} has DynamicUser=, so it has no user until it is started",
                   instance.host);
  }
  std::string name = unit.one("User");
  if (name.empty()) name = unit.one("DynamicUser") == "yes" ? instance.app.name.str() : "0";
  const Result<User> found = find_user(unit.one("Group").empty() ? name : name + ":" + unit.one("Group"));
  // Without nss-systemd, a dynamic user's name cannot be looked up.
  const User user = TRY(found || !is_running ? found : owner_of_directory(instance));
  Surroundings made{plan_of({.directory = instance.dir, .user = user}), basic_variables(instance, user)};
  for (const std::string& group : quoted_words(unit.one("SupplementaryGroups")))
    made.plan.groups.push_back(TRY(find_user("0:" + group)).gid);
  if (!unit.one("UMask").empty()) made.plan.umask = std::strtol(unit.one("UMask").c_str(), nullptr, 8);
  for (const std::string& word : quoted_words(unit.one("Environment"))) assign(made.variables, word);
  TRY(add_environment_files(unit, made.variables));
  return made;
}

// Without `user`, the command would be the caller's, and could leave files that the service cannot write.
Result<Surroundings> surroundings_in_config(Instance instance) {
  if (instance.app.user.empty()) {
    const User owner = TRY(owner_of_directory(instance));
    instance.app.user = text("{}:{}", owner.uid, owner.gid);
  }
  const Command command = TRY(command_of(instance, {}));
  return Surroundings{plan_of(command), *command.environment};
}

bool is_same_file(const Path& one, const Path& other) {
  struct stat first {};
  struct stat second {};
  return ::stat(one.c_str(), &first) == 0 && ::stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// Returns whether the process may have got its rights by executing a setuid program or the like.
Result<bool> may_have_gained_rights(const Process& process) {
  const std::string vector = TRY(read_proc_file(process.proc / "auxv")).value_or("");
  std::array<unsigned long, 2> entry{};
  for (size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    std::memcpy(entry.data(), vector.data() + at, sizeof entry);
    if (entry[0] == AT_SECURE) return entry[1] != 0;
  }
  return true;
}

// Lays the user, the variables and the mounts of the service's main process over `made`.
Status take_from_process(const Instance& instance, ProcessId id, Surroundings& made) {
  const std::optional<Process> main = TRY(find_process(id.pid));
  const std::optional<Credentials> credentials = main ? TRY(credentials_of(*main)) : std::nullopt;
  const std::optional<std::string> variables =
      main ? TRY(read_proc_file(main->proc / "environ")) : std::nullopt;
  if (!credentials || !variables || main->id != id)
    return failure(Code::unavailable, "cannot inspect the service of {}; run this as root", instance.host);
  if (!is_same_file(main->proc / "root", "/") ||
      !is_same_file(main->proc / "root" / instance.dir.relative_path(), instance.dir)) {
    return failure(Code::invalid,
                   "the service of {} has a file system of its own, as in a container; give its runtime an "
                   "`exec` command, such as [docker, exec, -i, NAME]",
                   instance.host);
  }
  // Otherwise a service could choose the variables of a command that runs as root. This is read last, so that
  // it also covers a program that has been executed meanwhile.
  if (TRY(may_have_gained_rights(*main))) return {};
  made.plan.uid = credentials->uid;
  made.plan.gid = credentials->gid;
  made.plan.groups = credentials->groups;
  made.plan.umask = credentials->umask;
  if (::geteuid() == 0 && !is_same_file(main->proc / "ns/mnt", "/proc/self/ns/mnt")) made.plan.mounts = id;
  for (const std::string_view assignment : split(*variables, '\0')) assign(made.variables, assignment);
  // These connect the main process to its manager.
  for (const char* name : {"NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID", "LISTEN_FDNAMES", "WATCHDOG_PID",
                           "WATCHDOG_USEC", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID"})
    made.variables.erase(name);
  return {};
}

Result<Surroundings> surroundings_of_service(Call& call, const Instance& instance) {
  auto& manager = call.state<ServiceManager>();
  const ServiceState state = TRY(manager.query_state(call, instance));
  const std::optional<SystemdUnit> unit = SystemdUnit::started_by(call, instance, manager.commands().start);
  const std::optional<Properties> properties = unit ? TRY(unit->execution_properties()) : std::nullopt;
  Surroundings made = TRY(properties ? surroundings_in_unit(instance, *properties, !state.mains.empty())
                                     : surroundings_in_config(instance));
  if (!state.mains.empty()) TRY(take_from_process(instance, state.mains.front(), made));
  return made;
}

}  // namespace

Result<LogSource> service_logs(Call& call, const LogRequest& request) {
  const ManagerCommands& commands = call.state<ServiceManager>().commands();
  Arguments command = commands.logs;
  const std::optional<SystemdUnit> unit = SystemdUnit::started_by(call, request.instance, commands.start);
  if (command.empty() && unit) command = unit->journal_command();
  if (command.empty()) {
    return failure(Code::invalid,
                   "rehome does not know where the service of {} logs; give its runtime a `logs` command",
                   request.instance.host);
  }
  for (std::string& word : command) word = replace_all(word, "{lines}", std::to_string(request.lines));
  if (request.follow) command.emplace_back("--follow");
  return LogSource{.command = fill_manager_placeholders(command, request.instance)};
}

Result<ExecProgram> exec_in_service(Call& call, const ExecRequest& request) {
  const Instance& instance = request.instance;
  const FileLock lock = TRY(RunDir(instance).lock(call));
  TRY(refuse_exec_if_fenced(instance));
  Command command{.arguments =
                      fill_manager_placeholders(call.state<ServiceManager>().commands().exec, instance)};
  Surroundings made;
  if (command.arguments.empty()) {
    made = TRY(surroundings_of_service(call, instance));
  } else {
    const User caller = TRY(find_user(""));
    made = {plan_of({.directory = "/", .user = caller}), basic_variables(instance, caller)};
  }
  command.arguments.insert(command.arguments.end(), request.command.begin(), request.command.end());
  command.environment = made.variables;
  return begin_exec(request, command, made.plan);
}

}  // namespace rehome::runtime
