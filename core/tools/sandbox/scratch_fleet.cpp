#include "core/tools/sandbox/scratch_fleet.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "core/host/wiring.h"
#include "core/tools/sandbox/overlay.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome::sandbox {
namespace {

// A scratch box may be held up on purpose, or by a busy machine, so a stall does not end its cut.
constexpr const char* common_settings = R"({{
  "box": "{name}", "region": "{name}", "data_dir": "data", "key_file": "../key.txt", "store": {store},
  "moves": {{"heartbeat": "1s", "silent_after": "10m", "reserve": "1MiB", "deadlines": {{"stall": "10m"}}}},
  "apps": {{"{app}": {{"command": [{program}, "serve", "{{port}}"], "port": {port}, "user": "{uid}:{gid}",
                     "health": {{"http": "/healthz", "timeout": "{limit}", "soak": "0s"}}}}}}
}})";

std::string as_json(const std::string& words) { return to_json(Value::string(words)); }

// Chooses a free port below those that the kernel gives to clients. It is claimed by the name of an abstract
// socket, since the port itself must stay free for the app.
Status claim_port(FleetBox& box) {
  constexpr int most_tries = 1000;
  std::random_device random;
  for (int i = 0; i < most_tries; ++i) {
    box.port = std::uniform_int_distribution<int64_t>(10000, 19999)(random);
    box.port_claim = Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    text("rehome-sandbox-port-{}", box.port).copy(&address.sun_path[1], sizeof address.sun_path - 1);
    if (::bind(box.port_claim.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
        !is_port_taken(box.port))
      return {};
  }
  return failure(Code::unavailable, "there is no free port on 127.0.0.1 for the sample app");
}

// A runtime may run the app outside this process tree, so killing the descendants is not enough.
Status stop_app_on(FleetBox& box, Duration limit) {
  // The stop runs in this process, which a fault that is still armed would kill.
  TRY(ScratchFleet::configure(box, nested({"hooks", "fault"}, Value::string("off"))));
  Wiring wiring(TRY(ScratchFleet::config_of(box)));
  Task task(Task(wiring), limit);
  const Config& config = wiring.config();
  Instance instance = Disk(config.box.data_dir).locate(sample_host(), config.apps.at(sample_app));
  instance.port = box.port;
  TRY(task.call(hooks::runtime_stop, {instance}));
  return {};
}

}  // namespace

HostName sample_host() { return HostName::parse("sample.invalid").value(); }

Path sample_program() { return Installation::find().plugin_dir / "sample-app"; }

ScratchFleet::~ScratchFleet() {
  for (FleetBox& box : boxes_) box.agent.reset();
  if (!has_started_) return;
  for (FleetBox& box : boxes_) std::ignore = stop_app_on(box, plan_.limit / 5);
}

Status ScratchFleet::lay_out() {
  TRY(write_durably(plan_.root / "key.txt", Key::generate().file_text()));
  while (boxes_.size() < plan_.boxes) TRY(add_box());
  return {};
}

Status ScratchFleet::add_box() {
  FleetBox& box = boxes_.emplace_back();
  box.name = text("box-{}", static_cast<char>('a' + boxes_.size() - 1));
  box.dir = plan_.root / box.name;
  TRY(claim_port(box));
  const std::string store = plan_.store.empty() ? text("file://{}", plan_.root / "store") : plan_.store;
  box.settings = TRY(parse_json(fmt::format(
      fmt::runtime(common_settings), fmt::arg("name", box.name), fmt::arg("store", as_json(store)),
      fmt::arg("app", sample_app), fmt::arg("program", as_json(sample_program())), fmt::arg("port", box.port),
      fmt::arg("uid", ::geteuid()), fmt::arg("gid", ::getegid()),
      fmt::arg("limit", format_duration(plan_.limit)))));
  return configure(box, plan_.overlay);
}

Status ScratchFleet::configure(FleetBox& box, const Value& overlay) {
  box.settings = merged(std::move(box.settings), overlay);
  return write_durably(box.config_file(), to_json(box.settings, JsonStyle::indented) + "\n");
}

Result<Config> ScratchFleet::config_of(const FleetBox& box) {
  auto config = load_config(box.config_file(), Installation::find());
  if (config) return std::move(*config);
  // The file is generated and will be removed, so its name and lines would help nobody.
  for (std::string& problem : config.error()) {
    if (problem.starts_with(box.config_file().native()))
      problem.erase(0, problem.find(": ", box.config_file().native().size()) + 2);
  }
  return failure(Code::invalid, "the config of a scratch box is refused: {}", join(config.error(), "; "));
}

Command ScratchFleet::command_for(const FleetBox& box, const std::vector<std::string>& arguments) const {
  std::error_code no_proc;
  Command command{{std::filesystem::read_symlink("/proc/self/exe", no_proc), "--config", box.config_file()},
                  plan_.root};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  command.timeout = plan_.limit;
  return command;
}

Status ScratchFleet::run(const FleetBox& box, const std::vector<std::string>& arguments) const {
  const Finished finished = TRY(run_command(command_for(box, arguments)));
  if (finished.exit_status == 0) return {};
  return failure(Code::other, "`rehome {} {}` ended with status {} on {}: {}", arguments.at(0),
                 arguments.at(1), finished.exit_status, box.name, split(trim(finished.errors), '\n').back());
}

Status ScratchFleet::start() {
  for (const FleetBox& box : boxes_) TRY(config_of(box));
  has_started_ = true;
  TRY(run(boxes_.front(), {"store", "create"}));
  for (FleetBox& box : boxes_) {
    TRY(spawn_agent(box));
    TRY(await_ready(box));
  }
  return {};
}

Status ScratchFleet::spawn_agent(FleetBox& box) const {
  const File nothing = TRY(File::open("/dev/null", O_RDONLY));
  const File log = TRY(File::open(box.log_file(), O_WRONLY | O_CREAT | O_APPEND));
  box.agent.emplace(TRY(spawn(command_for(box, {"agent"}), {nothing.fd(), log.fd(), log.fd()})));
  return {};
}

// An agent has joined the fleet once the store has its entry.
Status ScratchFleet::await_ready(FleetBox& box) const {
  Wiring wiring(TRY(config_of(box)));
  for (const Deadline deadline(plan_.limit); !deadline.passed(); std::this_thread::sleep_for(10ms)) {
    if (const std::optional<int> status = reap_agent(box))
      return failure(Code::other, "the agent of {} ended with status {}: {}", box.name, *status,
                     last_log_line(box));
    Task task(Task(wiring), deadline.left());
    if (read_fleet_entry(task, wiring.config().box.name).value_or(std::nullopt)) return {};
  }
  return failure(Code::other, "the agent of {} did not join the fleet within {}: {}", box.name,
                 format_duration(plan_.limit), last_log_line(box));
}

std::optional<int> ScratchFleet::reap_agent(FleetBox& box) {
  if (!box.agent) return std::nullopt;
  siginfo_t ended{};
  ::waitid(P_PID, static_cast<id_t>(box.agent->pid()), &ended, WEXITED | WNOHANG | WNOWAIT);
  if (ended.si_pid == 0) return std::nullopt;
  const int status = box.agent->wait().value_or(-1);
  box.agent.reset();
  return status;
}

std::string ScratchFleet::last_log_line(const FleetBox& box) {
  const std::string log = read_file(box.log_file()).value_or("");
  return std::string(split(trim(log), '\n').back());
}

}  // namespace rehome::sandbox
