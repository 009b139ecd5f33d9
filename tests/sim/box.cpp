#include "tests/sim/box.h"

#include "core/agent/agent.h"
#include "sdk/internal/box/instance_dir.h"
#include "tests/sim/edge.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// Times are shorter than the defaults, so that deadlines come within a story.
constexpr const char* shared_settings = R"(
data_dir: /box/data
key_file: /box/key.txt
store: sim://control
moves:
  heartbeat: 5s
  silent_after: 20s
  deadlines: {preparing: 40s, cut: 15s, landing: 8s, release: 20s, stall: 3s, outage: 1s}
)";

Inode& make_path(SimulatedDisk& disk, std::string_view path, mode_t last_mode) {
  Inode* at = &disk.root();
  const std::vector<std::string_view> names = split(path, '/');
  for (const std::string_view& name : names) {
    const mode_t mode = &name == &names.back() ? last_mode : S_IFDIR | 0755;
    at = at->child(name) != nullptr ? at->child(name) : &disk.create({at, std::string(name)}, mode);
  }
  return *at;
}

void put_file(SimulatedDisk& disk, std::string_view path, std::string_view bytes) {
  make_path(disk, path, S_IFREG | 0600).write(0, bytes);
  disk.sync_all();
}

// Changes with all that a seal covers.
std::string content_of(const Inode* inode, Inode::State Inode::*state = &Inode::now) {
  if (inode == nullptr) return "";
  const auto& [own, bytes, entries] = inode->*state;
  std::string all = text("{} {} {}", own.mode, inode->is_directory() ? 0 : own.modified.tv_sec, bytes);
  for (const auto& [name, child] : entries) {
    if (!is_reserved(name) && !name.ends_with("-shm")) all += text("[{} {}]", name, content_of(child, state));
  }
  return all;
}

std::string config_of(const Box& box, std::string_view app, std::string_view more_hooks) {
  return text(
      "box: {}\n{}{}apps: {{ledger: {{{}, health: {{timeout: 2s, soak: {}ms}}}}}}\n"
      "hooks: {{store: world, clock: world, runtime: world, fault: world, page: world{}}}\n"
      "plugins: {{world: {{library: '{}/tests/fakes/sim-world.so', isolation: none}}}}\n",
      box.name(), box.settings, shared_settings, app, box.soak.count(), more_hooks, REHOME_BUILD_DIR);
}

// Does what the edge plugin's service and a SIGHUP do in a real agent.
void answer_doorbell(Box& box, CurrentWiring& current_wiring, Agent& agent, const std::stop_token& stop) {
  const std::stop_callback ring(stop, [&box] { scheduler().wake(&box.doorbell); });
  while (!stop.stop_requested()) {
    if (std::exchange(box.has_new_config, false)) {
      const Problems problems = current_wiring.reload();
      if (problems.empty()) agent.apply_reload();
      if (!problems.empty()) tell("the reload is refused: {}", join(problems, "; "));
      box.has_new_config = box.has_new_config || !problems.empty();
    }
    const Duration wait = tend_edge(ScopedTask(current_wiring).task(), box);
    if (!stop.stop_requested())
      scheduler().wait(&box.doorbell, scheduler().now() + std::min<Duration>(wait, 1s));
  }
}

Status run_agent(Box& box, const std::stop_token& stop) {
  box.has_new_config = false;
  CurrentWiring current_wiring(TRY(load_own_config()));
  const std::unique_ptr<Agent> agent = TRY(Agent::join(current_wiring));
  std::jthread helper;
  if (world().has_edges)
    helper =
        std::jthread([&](const std::stop_token& end) { answer_doorbell(box, current_wiring, *agent, end); });
  return agent->run(stop);
}

Moment moment_of(FileOperation operation) {
  if (operation == FileOperation::read) return Moment::file_read;
  return operation == FileOperation::change ? Moment::file_change : Moment::file_growth;
}

}  // namespace

Result<Config> load_own_config() {
  const Path build = REHOME_BUILD_DIR;
  auto config = load_config("/box/rehome.yaml", {build / "lib/rehome", build / "share/rehome/wiring.yaml"});
  if (!config) return failure(Code::invalid, "{}", join(config.error(), "; "));
  return std::move(*config);
}

Box::Box(const std::string& name, std::string own_settings, Duration apps_soak, const std::string& key_file)
    : machine{name}, settings(std::move(own_settings)), soak(apps_soak) {
  put_file(machine.disk, "box/key.txt", key_file);
  put_file(machine.disk, "box/rehome.yaml", config_of(*this, "runtime: world", ""));
}

void Box::install_app() {
  make_path(machine.disk, "box/ledger", S_IFREG | 0755);
  // An eviction looks for processes that have a file open, and distrusts an empty /proc.
  make_path(machine.disk, "proc/1", S_IFDIR | 0755);
  // A reload finds the default wiring by this.
  machine.disk.create({&make_path(machine.disk, "proc/self", S_IFDIR | 0755), "exe"}, S_IFLNK | 0777,
                      REHOME_BUILD_DIR "/bin/rehome");
  machine.disk.sync_all();
  configure({});
}

void Box::configure(const SleepConfig& config) {
  lets_app_sleep = config.after > 0ms;
  has_lacked_sleep = !lets_app_sleep || has_lacked_sleep;
  std::string keys = "command: [/box/ledger], user: root, port: 7000-7001";
  if (config.replication) keys += text(", replication: {}ms", config.replication->count());
  const std::string eviction =
      config.evict_after ? text(", evict_after: {}ms", config.evict_after->count()) : "";
  if (lets_app_sleep) keys += text(", sleep: {{after: {}ms{}}}", config.after.count(), eviction);
  tell("the app's config on {} is {}", name(), keys);
  Inode& file = make_path(machine.disk, "box/rehome.yaml", S_IFREG);
  file.resize(0);
  file.write(0, config_of(*this, keys, ", route: world"));
  machine.disk.sync(file);
  has_new_config = true;
  scheduler().wake(&doorbell);
}

Inode* Box::peek(std::string_view path_in_data_dir) {
  Inode* at = &machine.disk.root();
  const std::string path = text("box/data/{}", path_in_data_dir);
  for (const std::string_view each : split(path, '/')) at = at != nullptr ? at->child(each) : nullptr;
  return at;
}

bool Box::has_unsynced_data() { return content_of(peek_data()) != content_of(peek_data(), &Inode::synced); }

void Box::mount_volume() {
  const std::string path = text("box/data/instances/{}/data", host);
  make_path(machine.disk, path, S_IFDIR | 0755).is_mount_point = true;
  make_path(machine.disk, path + "/lost+found", S_IFDIR | 0700);
  machine.disk.sync_all();
}

void Box::set_copy_aside() {
  Inode& aside = make_path(machine.disk, "aside/" + random_hex(4), S_IFDIR | 0700);
  Inode* dir = peek_data();
  for (const auto& [name, child] : std::map(dir->now.entries)) {
    if (!is_reserved(name)) machine.disk.rename({dir, name}, {&aside, name});
  }
  machine.disk.sync_all();
  has_lost_unsynced = false;
}

void Box::start() {
  if (is_kept_off) return;
  if (!std::exchange(is_on, true)) put_file(machine.disk, "proc/sys/kernel/random/boot_id", random_hex(16));
  if (runs_agent()) return;
  agent_end = {};
  agent = &scheduler().start_process(machine, "agent", [this, stop = agent_end.get_token()] {
    if (const Status ran = run_agent(*this, stop); !ran)
      tell("the agent of {} ends: {}", name(), ran.error());
    // As a service manager would.
    scheduler().after(1s, [this] {
      if (is_on) start();
    });
  });
  agent->before_file_operation = [this](FileOperation operation) {
    const int fault = world().reach(*this, moment_of(operation));
    return operation == FileOperation::grow && scheduler().now() < disk_full_until ? ENOSPC : fault;
  };
}

void Box::end_agent() const {
  // Whoever asks for a stop runs its callbacks, which take the agent's locks.
  if (runs_agent()) scheduler().start_thread(*agent, [end = agent_end]() mutable { end.request_stop(); });
}

void Box::kill_agent() const {
  if (runs_agent()) scheduler().kill(*agent);
}

void Box::kill_app() const {
  if (runs_app()) scheduler().kill(*app);
}

void Box::cut_power() {
  if (!std::exchange(is_on, false)) return;
  if (edge) kill_edge(*this);
  scheduler().halt(machine, [this, is_stopped = has_proven_stop] {
    const Inode* dir = is_stopped ? peek_data() : nullptr;
    const std::string before = content_of(dir);
    machine.disk.lose_power(dice());
    if (content_of(dir) != before) has_lost_unsynced = true;
  });
}

}  // namespace rehome::sim
