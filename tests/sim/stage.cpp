#include "tests/sim/stage.h"

#include "core/agent/placement.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/instance_dir.h"
#include "tests/sim/app.h"
#include "tests/sim/edge.h"
#include "tests/sim/machine/file_calls.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// A slot whose starter never heard back counts for two minutes.
constexpr Micros time_to_settle = 5min;
// A wake that has failed is not tried again for up to this long.
constexpr Micros longest_wake_backoff = 1min;
constexpr int64_t most_steps = 5'000'000;

const Timer timer{TimerName::parse("tick").value(), 3s, "/tick"};

Status run_command(Box& box, const std::function<Status(Task&)>& command) {
  Status outcome;
  const Process& process = scheduler().start_process(box.machine, "command", [&] {
    outcome = load_own_config().and_then([&](Config config) {
      Wiring wiring(std::move(config));
      Task task(wiring);
      return command(task);
    });
  });
  scheduler().wait(&process);
  return outcome;
}

Status create_ledger(Task& task) {
  TRY(write_durably("/box/env", text("PASSWORD={}\n", secret)));
  const Refusable<Record> record =
      create_instance(task, task.wiring().config(), {host, app_name, "default", {}, "/box/env"});
  if (!record) return failure(Code::other, "{}", record.error().error);
  TRY(task.call(hooks::settings_change, {host, record->incarnation, {{"TOKEN", secret}}}));
  if (world().has_edges) return {};
  TRY(task.call(hooks::registry_put_timer, {host, {timer.name, timer.every, timer.post, task.now()}}));
  return {};
}

// The holder's standby copy and evicted copy are no traces of a move, and neither is what describes them.
bool belongs_to_copy(std::string_view name) {
  return name.find("standby") != std::string::npos || name.find("evicted") != std::string::npos;
}

std::string trace_on(Box& box) {
  const std::string home = "instances/" + host.str();
  const Inode* dir = box.peek(home + "/data");
  const bool has_volume = dir != nullptr && dir->is_mount_point;
  std::vector<std::string> folders{"journals/" + host.str(), "staging", "lanes", "cache",
                                   text("{}/data/{}/staging", home, work_dir_name)};
  if (box.name() != world().judge.record().holder.str())
    folders.insert(folders.end(), {home, home + "/data"});
  for (const std::string& path : folders) {
    const Inode* folder = box.peek(path);
    if (folder == nullptr) continue;
    for (const auto& [name, child] : folder->now.entries) {
      if (belongs_to_copy(name) && (path == "lanes" || path.starts_with("journals"))) continue;
      // On a volume, a symlink stands in for each database that has left.
      if (!has_volume || (child != dir && !is_reserved(name) && !child->is_symlink()))
        return text("{} still has {}/{}", box.name(), path, name);
    }
  }
  return "";
}

// Empty when all is at rest. It looks at what costs least first.
std::string unrest(Operator& person, Micros calm_since) {
  if (world().judge.record().move) return person.obstacle();
  if (world().store.writes_on_their_way > 0) return "a write is on its way to the store";
  const Box& holder = *world().find(world().judge.record().holder);
  const bool is_there = world().has_edges || (holder.runs_app() && holder.app_is_up);
  if (!is_there || world().judge.last_acknowledgement() < calm_since)
    return "the app does not serve on " + holder.name();
  if (world().sleep_judge.open_requests() > 0) return "a request is held";
  if (world().judge.record().is_restarting()) return "an order is pending";
  for (Box& box : world().boxes) {
    if (std::string left = trace_on(box); !left.empty()) return left;
  }
  for (const auto& [name, object] : world().store.objects) {
    if (belongs_to_copy(name)) continue;
    if (name.find(" lanes/") != std::string::npos && !object.version.empty() && !object.came_late)
      return "the store still has " + name;
  }
  return person.obstacle();
}

}  // namespace

void await_news(Micros longest) { scheduler().wait(world().judge.news(), scheduler().now() + longest); }

Stage::Stage(Theme theme) {
  prepare_sqlite();
  world().has_edges = theme == Theme::sleeping;
  for (Box& box : world().boxes) {
    if (world().has_edges) box.install_app();
  }
  world().judge.on_lost = [this](Box& box) {
    faults_.mend();
    faults_.strike(Fault::power_loss, box);
  };
  play([this] {
    Result<Config> config = load_own_config();
    const Status created =
        config ? run_command(world().boxes.front(), create_ledger) : Failure(config.error());
    if (!created) return world().judge.violation("the stage cannot be set: {}", created.error());
    desk_wiring_ = std::make_unique<Wiring>(std::move(*config));
    world().write_interval = 20ms;
    settle();
    for (; world().judge.writes_begun() < 20; scheduler().sleep(10ms))
      send_request(world().boxes.front(), 1ms);
    world().write_interval = 1s;
  });
  world().tally.clear();
}

void Stage::let_app_sleep(const SleepConfig& config) {
  world().sleep_config = config;
  for (Box& box : world().boxes) {
    box.configure(config);
    box.has_lacked_sleep = false;
  }
  scheduler().sleep(20ms);
}

void Stage::add_timer(Duration every) {
  const Timer added{timer.name, every, timer.post, Time::now() + every};
  world().sleep_judge.see_timer_added(added);
  const Status put = run_command(world().boxes.front(), [&](Task& task) -> Status {
    TRY(task.call(hooks::registry_put_timer, {host, added}));
    return {};
  });
  if (!put) world().judge.violation("the timer cannot be added: {}", put.error());
}

void Stage::play(const std::function<void()>& story) {
  const Process& director = scheduler().start_process(world().desk->machine, "director", story);
  Judge& judge = world().judge;
  scheduler().run([&] {
    judge.check_step();
    if (scheduler().steps() > most_steps) judge.violation("the boxes are busy without end");
    return !director.is_alive || !judge.verdict().empty();
  });
}

void Stage::settle() {
  tell("CALM");
  world().at_moment = {};
  faults_.calm();
  Operator person(desk_wiring(), faults_);
  const Micros began = scheduler().now();
  for (Micros pause = 20ms;; pause = std::min<Micros>(pause * 3 / 2, 5s)) {
    if (world().judge.record().staging) person.give(Verb::abort);
    person.tend();
    const SleepJudge& sleep_judge = world().sleep_judge;
    const bool has_served = world().judge.last_acknowledgement() >= began;
    if (!has_served && sleep_judge.open_requests() == 0)
      send_request(*world().find(world().judge.record().holder), 1ms);
    const std::string found = unrest(person, began);
    if (found.empty() || (world().judge.is_abandoned() && scheduler().now() > began + 20s)) return;
    const Micros recovery = longest_recovery + (sleep_judge.has_failed_wake() ? longest_wake_backoff : 0us);
    if ((!has_served || sleep_judge.open_requests() > 0) && scheduler().now() > began + recovery)
      return world().judge.violation("the app does not serve long after the last fault, as {}", found);
    if (scheduler().now() > began + time_to_settle)
      return world().judge.violation("nothing settles, as {}", found);
    const int64_t revision = world().judge.record().revision;
    await_news(pause);
    if (world().judge.record().revision != revision) pause = 20ms;
  }
}

void Stage::end() {
  settle();
  inspect_after_power_loss();
}

void Stage::inspect_after_power_loss() {
  world().sleep_judge.see_trouble();
  for (Box& box : world().boxes) box.cut_power();
  while (!world().store.snapshots.empty() || (world().has_edges && world().store.writes_on_their_way > 0))
    scheduler().sleep(10ms);
  for (Box& box : world().boxes) inspect_data(box);
}

}  // namespace rehome::sim
