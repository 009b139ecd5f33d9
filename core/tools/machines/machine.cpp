#include "core/tools/machines/machine.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {
namespace {

constexpr int ssh_failure = 255;
constexpr Duration script_timeout = 15min;
constexpr size_t script_output_limit = size_t{512} << 20U;

// Runs a program that may use the terminal, with its output on standard error. Returns its exit status.
Result<int> run_on_terminal(const std::vector<std::string>& arguments) {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& each : arguments) words.push_back(const_cast<char*>(each.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, words[0], &actions, nullptr, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return os_error(error, "cannot run", arguments.front());
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)) < 0)
    return os_error(errno, "cannot wait for", arguments.front());
  return WIFEXITED(status) ? WEXITSTATUS(status) : ssh_failure;
}

}  // namespace

std::vector<std::string> Machine::ssh_command(const std::vector<std::string>& options) const {
  std::vector<std::string> words{"ssh", "-T", "-x", "-a", "-S", control_folder_ / "socket"};
  words.insert(words.end(), options.begin(), options.end());
  for (const char* option : {"ConnectTimeout=20", "ServerAliveInterval=5", "ServerAliveCountMax=3",
                             "ClearAllForwardings=yes", "RemoteCommand=none"})
    words.insert(words.end(), {"-o", option});
  std::ranges::copy(login_.value().arguments(), std::back_inserter(words));
  return words;
}

Result<std::unique_ptr<Machine>> Machine::connect(const SshLogin& login) {
  auto machine = std::make_unique<Machine>();
  std::string folder = "/tmp/rehome-ssh-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return os_error(errno, "cannot create", folder);
  machine->control_folder_ = folder;
  machine->login_ = login;
  // If this process is killed, the shared connection ends by itself.
  std::vector<std::string> master =
      machine->ssh_command({"-n", "-o", "ControlMaster=yes", "-o", "ControlPersist=10m"});
  master.emplace_back("true");
  if (TRY(run_on_terminal(master)) != 0) return failure(Code::unavailable, "ssh cannot log in to {}", login);

  // Until the account is known, scripts run without sudo.
  const std::string seen = TRY(machine->run(R"sh(echo "$(id -un) ${SSH_CONNECTION%% *}")sh"));
  const auto [account, address] = split_once(trim(seen), " ");
  machine->account_ = account;
  machine->caller_address_ = address;
  if (TRY(machine->test("true"))) return machine;
  return failure(Code::forbidden,
                 "{} is not root on {}, and cannot use sudo without a password; log in as root", account,
                 login.host);
}

Machine::~Machine() {
  if (!login_) return;
  static_cast<void>(run_command({.arguments = ssh_command({"-O", "exit"}), .timeout = 5s}));
  static_cast<void>(remove_durably(control_folder_));
}

Result<Finished> Machine::try_run(const std::string& script, const std::vector<std::string>& arguments,
                                  std::string input) const {
  // A login script may print something, so the output begins after a mark.
  constexpr std::string_view mark = "rehome-output\n";
  std::vector<std::string> words{
      "sh", "-ec", text("echo {}export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin\n{}", mark, script), "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  if (login_) {
    std::string line = account_ == "root" ? "exec" : "exec sudo -n";
    for (const std::string& word : words) line += " " + shell_word(word);
    words = ssh_command({"-o", "BatchMode=yes", "-o", "ControlMaster=no"});
    words.push_back(line);
  }
  Finished finished = TRY(run_command({.arguments = words,
                                       .directory = "/",
                                       .input = std::move(input),
                                       .timeout = script_timeout,
                                       .output_limit = script_output_limit}));
  if (login_ && finished.exit_status == ssh_failure) {
    return caused_by(
        waiting(Code::unavailable, "the SSH connection to {} has failed; give the command again to carry on",
                name()),
        std::string(trim(finished.errors)));
  }
  finished.output = std::string(split_once(finished.output, mark).second);
  return finished;
}

Result<std::string> Machine::run(const std::string& script, const std::vector<std::string>& arguments,
                                 std::string input) const {
  Finished finished = TRY(try_run(script, arguments, std::move(input)));
  if (finished.exit_status == 0) return std::move(finished.output);
  return failure(Code::other, "on {}: {}", name(),
                 trim(finished.errors.empty()
                          ? text("{}\nthat step exits with status {}", finished.output, finished.exit_status)
                          : finished.errors));
}

Result<bool> Machine::test(const std::string& script, const std::vector<std::string>& arguments) const {
  return TRY(try_run(script, arguments)).exit_status == 0;
}

Result<bool> Machine::has_files_in(const Path& folder) const {
  return test(R"sh([ -n "$(ls -A "$1")" ])sh", {folder});
}

Result<std::optional<std::string>> Machine::read(const Path& file) const {
  const std::string output = TRY(run(R"(if [ -e "$1" ]; then printf +; cat -- "$1"; fi)", {file}));
  return output.empty() ? std::nullopt : std::optional(output.substr(1));
}

// The size is checked, since a connection that is cut looks like the end of the input.
Status Machine::write(const Path& file, std::string content, mode_t mode) const {
  const std::vector<std::string> arguments{file, text("{:o}", mode), std::to_string(content.size())};
  TRY(run(R"sh((umask 022; mkdir -p -- "${1%/*}"); umask 077; cat >"$1.new"; [ "$(wc -c <"$1.new")" = "$3" ]
chmod "$2" "$1.new"; sync "$1.new"; mv -f "$1.new" "$1"; sync "${1%/*}")sh",
          arguments, std::move(content)));
  return {};
}

void Changes::add(const Machine& machine, std::string description, std::function<Status()> apply) {
  changes_.push_back({machine.name(), std::move(description), std::move(apply)});
}

Result<bool> Changes::add_file(const Machine& machine, const Path& file, const std::string& content,
                               mode_t mode, std::string_view purpose) {
  if (TRY(machine.read(file)) == content) return false;
  add(machine, text("write {}, {}", file, purpose),
      [&machine, file, content, mode] { return machine.write(file, content, mode); });
  return true;
}

void Changes::add_script(const Machine& machine, std::string description, std::string script,
                         std::vector<std::string> arguments) {
  add(machine, std::move(description),
      [&machine, lines = std::move(script), given = std::move(arguments)]() -> Status {
        TRY(machine.run(lines, given));
        return {};
      });
}

std::vector<std::string> Changes::list() const {
  std::vector<std::string> lines;
  for (const Change& change : changes_) {
    if (!change.description.empty()) lines.push_back(text("{}: {}", change.machine, change.description));
  }
  return lines;
}

Status Changes::apply(const std::function<void(const std::string&)>& say) const {
  std::set<std::string> begun;
  for (const Change& change : changes_) {
    if (!change.description.empty() && begun.insert(change.machine).second)
      say(text("Setting up {}.", change.machine));
    TRY(change.apply());
  }
  return {};
}

}  // namespace rehome
