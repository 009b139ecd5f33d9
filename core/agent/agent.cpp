#include "core/agent/agent.h"

#include <malloc.h>

#include <algorithm>

#include "core/agent/identity.h"
#include "core/agent/local_start.h"
#include "core/agent/standby_alarm.h"
#include "core/agent/store_trial.h"
#include "core/protocol/deadlines.h"
#include "core/protocol/evidence.h"
#include "core/protocol/records.h"

#include "core/agent/copying.h"
#include "core/protocol/locate.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

constexpr int most_jobs_of_a_kind = 16;
// The loop wakes this often at least, to feed the watchdog and to look for overdue standby copies.
constexpr Duration longest_sleep = 5s;
// After a wait on the serial has failed.
constexpr Duration rewait_pause = 500ms;

// The serial does not say again that something changed when the reading of that failed.
constexpr Duration relist_pause = 1s;

// A store that has to poll does so more often in a shorter wait.
constexpr Duration wait_in_a_live_move = 750ms;
// A bucket lists so many with one request.
constexpr size_t records_to_a_page = 1000;

// Gives the time until the next turn.
Duration keep_if_free(Task& task, const Disk& disk, const HostName& host, Keeper& keeper) {
  const Result<FileLock> lock = disk.try_lock_host(host);
  if (!lock && !failed_with(lock, Code::conflict)) task.log(Level::warning, lock.error().str());
  return lock ? keeper.turn(task) : 100ms;
}

bool may_have_instances(Task& task, const Disk& disk) {
  if (!is_present(disk.identity_file()).value_or(true)) return false;
  const Result<Rows> rows = task.call(hooks::registry_rows, {});
  return !rows || !rows->rows.empty();
}

}  // namespace

// One kind of turn for one host: when the next is due, and the thread that takes it.
class Agent::Job {
 public:
  void prompt() { prompted_ = true; }
  void cancel() { thread_.request_stop(); }
  bool is_running() const { return thread_.joinable(); }
  Duration time_to_turn() const { return prompted_ ? 0ms : due_.left(); }
  bool awaits_prompt() const { return !is_running() && time_to_turn() > Task::no_deadline / 2; }

  // `turn` gives the time until the next.
  void start(const Switchboard& switchboard, Waker& waker, std::function<Duration(Task&)> turn) {
    prompted_ = done_ = false;
    thread_ = std::jthread([this, &switchboard, &waker, take = std::move(turn)](const std::stop_token& stop) {
      wait_ = take(Pass(switchboard, stop).task());
      done_ = true;
      waker.wake();
    });
  }

  // Says whether a turn has just ended.
  bool collect() {
    if (!is_running() || !done_) return false;
    thread_.join();
    due_ = Deadline(wait_);
    return true;
  }

 private:
  bool prompted_ = false;
  Deadline due_{Task::no_deadline};
  Duration wait_ = 0ms;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

struct Agent::Host {
  Host(Station& station, const HostName& name) : keeper(station, name) {}

  void prompt_keeper() {
    keeper.expect_news();
    keeping.prompt();
  }

  bool has_failed_to_move() const { return !moving.is_running() && roles && roles->has_failed(); }
  // Whether a move has stopped the app, or has yet to give it back after a cut that was put off.
  bool is_in_cut() const {
    return !operation.empty() && (!properties(state).is_before_stop() || has_put_cut_off);
  }
  bool is_at_rest() const {
    return operation.empty() && keeping.awaits_prompt() && moving.awaits_prompt() && copying.awaits_prompt();
  }

  Keeper keeper;
  std::unique_ptr<RoleRunner> roles;  // From its first turn, since most instances never need one.
  std::string operation;              // That this box takes part in, by the last record read.
  State state = State::none;
  bool has_put_cut_off = false;
  int64_t retries = 0;
  Job keeping;
  Job moving;
  Job copying;
};

Result<std::unique_ptr<Agent>> Agent::join(Switchboard& switchboard) {
  Pass first(switchboard);
  Task& task = first.task();
  const Wiring& wiring = task.wiring();
  const Disk disk(wiring.config().box.data_dir);
  if (!may_have_instances(task, disk)) TRY(vet_unused_stores(task, wiring.config().box));
  const DiskId id = TRY(claim_disk(wiring.config()));
  auto agent = std::make_unique<Agent>(switchboard, TRY(Tenure::begin(disk)), id);
  TRY(agent->take_stock(task));
  // The monitor comes first, so that a store which hangs keeps no app down.
  AppMonitor& monitor = agent->station_.monitor;
  monitor.start(agent->waker_);
  TRY(check_is_no_clone(task, wiring.config(), id, [&] { monitor.note_store_answered(); }));
  // With the store out of reach the agent starts all the same, to look after its apps.
  if (Status joined = agent->station_.heartbeat.flush(10s); failed_with(joined, Code::forbidden)) TRY(joined);
  // Without this note, the start after a power cut only takes longer.
  static_cast<void>(note_machine(wiring.config()));
  agent->prover_.start();
  return agent;
}

Agent::Agent(Switchboard& switchboard, std::unique_ptr<Tenure> tenure, const DiskId& disk)
    : tenure_(std::move(tenure)),
      station_(switchboard, disk),
      watching_(std::make_unique<Job>()),
      installing_(std::make_unique<Job>()),
      patrolling_(std::make_unique<Job>()),
      responding_(std::make_unique<Job>()) {}

Agent::~Agent() {
  station_.monitor.stop();
  watcher_ = {};
  watching_.reset();
  installing_.reset();
  patrolling_.reset();
  responding_.reset();
  for (auto& [name, each] : hosts_) {
    each->keeping.cancel();
    each->moving.cancel();
    each->copying.cancel();
  }
  hosts_.clear();
  station_.heartbeat.sign_off();
}

Agent::Host& Agent::host(const HostName& name) {
  std::unique_ptr<Host>& found = hosts_[name];
  if (!found) found = std::make_unique<Host>(station_, name);
  awake_[name] = found.get();
  return *found;
}

// What this box has, whatever the store says or fails to say.
Status Agent::take_stock(Task& task) {
  std::vector<Path> places{station_.disk.root()};
  for (const Row& row : TRY(task.call(hooks::registry_rows, {})).rows) {
    if (!row.dir.empty()) places.push_back(row.dir);
    if (row.hold.empty()) {
      const Instance instance = locate_instance(task.wiring().config(), row.host, row.app, row);
      if (is_meant_to_run(row, instance)) station_.monitor.watch(instance);
      station_.monitor.report(row.host, ServedHost{row.host});
      if (row.replication) station_.vitals.expect_copy(row.host, task.now());
    }
    host(row.host).prompt_keeper();
  }
  for (const std::string& name : TRY(list_directory(station_.disk.journals()))) {
    if (const Result<HostName> known = HostName::parse(name)) host(*known).moving.prompt();
  }
  // A disk that is full or failing must not keep the agent from its apps.
  if (const Status taken = tenure_->take_over(places); !taken) task.log(Level::warning, taken.error().str());
  return {};
}

// A missed bump of the serial is made up for by a listing now and then, at a steady cost in requests.
void Agent::watch_serial(const std::stop_token& stop) {
  Waker never;
  Deadline next_listing;
  for (std::string version; !stop.stop_requested();) {
    const Duration period =
        std::min<Duration>(30s, 10 * station_.switchboard.current()->config().moves.heartbeat);
    const Duration timeout = is_in_live_move_ ? std::min(period, wait_in_a_live_move) : period;
    if (next_listing.passed()) next_listing = Deadline(period * pages_of_records_.load());
    const Result<ObjectVersion> seen =
        Pass(station_.switchboard, stop).task().call(hooks::store_wait, {"", keys::serial, version, timeout});
    if (!seen) never.sleep(stop, rewait_pause);
    const bool is_bumped = seen && std::exchange(version, seen->version) != seen->version;
    if (seen && !is_bumped && !next_listing.passed()) continue;
    store_changed_ = true;
    if (is_bumped) may_have_question_ = true;
    waker_.wake();
  }
}

void Agent::heed(const Record& record) {
  const BoxName& box = station_.box.name;
  const std::string operation = duties_of(record, box).empty() ? "" : operation_of(record);
  if (record.holder != box && operation.empty() && !hosts_.contains(record.host)) return;
  Host& each = host(record.host);
  station_.monitor.see(record);
  station_.throttle.spare(record.host, !properties(record.state()).is_before_stop());
  // Long work is worth finishing unless what it was for has been called off.
  const bool turns_back = properties(record.state()).goes_back() && record.state() != each.state;
  const int64_t retries = record.move ? record.move->retries : 0;
  const bool was_resolved = retries > std::exchange(each.retries, retries);
  if (turns_back || was_resolved || (!record.move && !each.operation.empty() && operation != each.operation))
    each.moving.cancel();
  if (!operation.empty() || !each.operation.empty()) each.moving.prompt();
  each.operation = operation;
  each.state = record.state();
  each.has_put_cut_off = has_just_given_up_cut(record);
  each.keeping.cancel();
  each.prompt_keeper();
  // A move has the follower, and the bandwidth, to itself.
  if (record.move || record.wish == Wish::deleted) each.copying.cancel();
  if (!record.move) each.copying.prompt();
}

Status Agent::read_records(Task& task) {
  for (const ListedObject& object : TRY(task.call(hooks::store_list, {"", keys::records})).objects) {
    const std::optional<HostName> name = keys::name_in<HostName>(object.key, keys::records);
    if (!name || stamps_[object.key] == object.stamp) continue;
    station_.vitals.pulse();
    const Result<std::optional<Record>> read = read_record(task, *name);
    if (!read) task.log(Level::warning, read.error().str());
    if (!read && !failed_with(read, Code::corrupt)) relist_at_ = Deadline(relist_pause);
    if (!read || !*read) continue;
    stamps_[object.key] = object.stamp;
    records_.insert_or_assign(*name, **read);
    to_install_.insert(*name);
    if (is_service(task.wiring(), (*read)->app)) patrolling_->prompt();
    if (station_.paging.has_any_for(*name)) watching_->prompt();
    station_.vitals.see(**read);
    heed(**read);
  }
  pages_of_records_ = static_cast<int>(1 + records_.size() / records_to_a_page);
  is_in_live_move_ = std::ranges::any_of(records_, [this](const auto& entry) {
    const std::optional<Move>& move = entry.second.move;
    return move && move->mode == Mode::live && !move->stuck &&
           !duties_of(entry.second, station_.box.name).empty();
  });
  if (!std::exchange(has_listed_, true)) watching_->prompt();
  // What changed may also have been another box's report.
  for (auto& [name, each] : awake_) {
    if (!each->operation.empty() && !each->has_failed_to_move()) each->moving.prompt();
  }
  return {};
}

// Gives the time until the next look.
Duration Agent::schedule_watch() {
  watching_->collect();
  if (watching_->is_running() || !station_.heartbeat.has_joined()) return Task::no_deadline;
  if (const Duration left = watching_->time_to_turn(); left > 0ms) return left;
  const std::shared_ptr<Wiring> wiring = station_.switchboard.current();
  if (std::exchange(watched_under_, wiring).lock() != wiring) holders_of_interest_.reset();
  const auto is_of_interest = [this](const BoxName& holder) {
    return !holders_of_interest_ || std::ranges::count(*holders_of_interest_, holder) > 0;
  };
  std::vector<Record> instances;
  for (const auto& [name, record] : records_) {
    if (record.wish != Wish::deleted && (record.move || is_of_interest(record.holder)))
      instances.push_back(record);
  }
  watching_->start(station_.switchboard, waker_,
                   [this, is_of_interest, records = std::move(instances)](Task& task) mutable {
                     const bool is_large = records.size() > records_to_a_page;
                     std::optional<std::vector<BoxName>> wanted =
                         station_.paging.keep_watch(task, std::move(records));
                     station_.heartbeat.set_pending_pages(station_.paging.pending());
                     // The call made several copies of each record, and malloc would keep their room.
                     if (is_large) ::malloc_trim(0);
                     const bool missed_some = wanted && !std::ranges::all_of(*wanted, is_of_interest);
                     holders_of_interest_ = std::move(wanted);
                     return missed_some ? 0ms : task.wiring().config().moves.heartbeat;
                   });
  return Task::no_deadline;
}

// A full pass at each heartbeat, and between those a partial one for the records that change.
Duration Agent::schedule_installer() {
  installing_->collect();
  if (installing_->is_running() || !has_listed_ || !station_.heartbeat.has_joined()) return Task::no_deadline;
  InstallRequest request{.full = next_full_install_.passed()};
  if (!request.full && to_install_.empty()) return next_full_install_.left();
  const std::shared_ptr<Wiring> wiring = station_.switchboard.current();
  const Config& config = wiring->config();
  if (request.full) next_full_install_ = Deadline(config.moves.heartbeat);
  const std::set<HostName> changed = std::exchange(to_install_, {});
  if (std::ranges::none_of(config.apps, [](const auto& app) { return app.second.builds.has_value(); }))
    return next_full_install_.left();
  for (const auto& [name, record] : records_) {
    if (record.holder != config.box.name || record.wish == Wish::deleted) continue;
    if (!request.full && !changed.contains(name)) continue;
    Instance instance = locate_instance(config, name, record.app, std::nullopt);
    if (instance.app.builds) request.instances.push_back({record, std::move(instance)});
  }
  if (!request.full && request.instances.empty()) return next_full_install_.left();
  installing_->start(station_.switchboard, waker_, [request](Task& task) {
    const Result<Nothing> done = task.call(hooks::builds_install, request);
    if (!done && !failed_with(done, Code::cancelled))
      task.log(Level::warning, text("the installer: {}", done.error()));
    return Task::no_deadline;
  });
  return Task::no_deadline;
}

// Gives the time until the next look.
Duration Agent::schedule_patrol() {
  patrolling_->collect();
  if (patrolling_->is_running()) return Task::no_deadline;
  if (const Duration left = patrolling_->time_to_turn(); left > 0ms) return left;
  const std::shared_ptr<Wiring> wiring = station_.switchboard.current();
  std::vector<Record> services;
  for (const auto& [name, record] : records_) {
    if (record.wish != Wish::deleted && is_service(*wiring, record.app)) services.push_back(record);
  }
  patrolling_->start(station_.switchboard, waker_, [this, records = std::move(services)](Task& task) {
    const Duration wait = patrol_.look(task, records);
    return records.empty() ? Task::no_deadline : wait;
  });
  return Task::no_deadline;
}

bool Agent::is_in_live_cut() const {
  return std::ranges::any_of(awake_, [this](const auto& entry) {
    const auto record = records_.find(entry.first);
    return record != records_.end() &&
           (is_in_pause(record->second, station_.box.name) || awaits_cut(record->second, station_.box.name));
  });
}

// A dry run bumps the serial until it is answered, so an idle agent need not look, and a live cut can go
// first.
void Agent::schedule_responder() {
  responding_->collect();
  if (responding_->is_running() || is_in_live_cut() || !may_have_question_.exchange(false)) return;
  responding_->start(station_.switchboard, waker_, [this](Task& task) {
    if (const Status looked = responder_.look(task); !looked)
      task.log(Level::debug, text("the questions of dry runs cannot be listed: {}", looked.error()));
    return Task::no_deadline;
  });
}

// Starts the turns that are due, and gives the time until the next.
Duration Agent::schedule() {
  int keeping = 0;
  int moving = 0;
  int copying = 0;
  for (auto& [name, each] : awake_) {
    each->keeping.collect();
    each->copying.collect();
    if (each->moving.collect()) each->prompt_keeper();
    keeping += each->keeping.is_running() ? 1 : 0;
    moving += each->moving.is_running() ? 1 : 0;
    copying += each->copying.is_running() ? 1 : 0;
  }
  std::erase_if(awake_, [](const auto& entry) { return entry.second->is_at_rest(); });
  Duration wait = Task::no_deadline;
  const auto consider = [&](Job& job, int& running, bool needs_slot, const auto& turn) {
    if (job.is_running() || (needs_slot && running >= most_jobs_of_a_kind)) return;
    if (const Duration left = job.time_to_turn(); left > 0ms) {
      wait = std::min(wait, left);
      return;
    }
    job.start(station_.switchboard, waker_, turn);
    ++running;
  };
  for (auto& entry : awake_) {
    Host& each = *entry.second;
    if (station_.heartbeat.has_joined()) {
      consider(each.moving, moving, !each.is_in_cut(), [this, &each, name = entry.first](Task& task) {
        if (!each.roles) each.roles = std::make_unique<RoleRunner>(station_, name, each.keeper);
        return each.roles->turn(task);
      });
      consider(each.copying, copying, true,
               [this, name = entry.first](Task& task) { return keep_standby_copy(task, station_, name); });
    }
    // Its timers must not come between two steps of a move.
    if (each.moving.is_running() && !properties(each.state).is_before_stop()) continue;
    consider(each.keeping, keeping, true, [this, &each, name = entry.first](Task& task) {
      return keep_if_free(task, station_.disk, name, each.keeper);
    });
  }
  return wait;
}

void Agent::take_up_new_wiring() {
  ++station_.rewirings;
  station_.heartbeat.mark_stale();
  // A command that follows the reload then finds the roles as they are.
  static_cast<void>(station_.heartbeat.flush());
  station_.courier.begin_anew();
  station_.paging.begin_anew();
  rewired_ = true;
  waker_.wake();
}

void Agent::watch_serial_anew() {
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_serial(stop); });
}

void Agent::pass(Task& task) {
  station_.vitals.pulse();
  if (rewired_.exchange(false)) {
    // Its long wait would keep the old wiring, and so the old plugins, alive.
    watch_serial_anew();
    patrolling_->prompt();
    for (auto& [name, each] : hosts_) {
      host(name).prompt_keeper();
      if (each->moving.is_running() || each->roles) each->moving.prompt();
    }
  }
  if (store_changed_.exchange(false) || relist_at_.passed()) {
    relist_at_ = Deadline(Task::no_deadline);
    const Status read = read_records(task);
    if (!read) task.log(Level::warning, text("the records cannot be listed: {}", read.error()));
    if (!read) relist_at_ = Deadline(relist_pause);
    if (!is_in_live_cut()) prover_.look_for_invitations();
  }
  for (const HostName& name : station_.monitor.take_news()) host(name).prompt_keeper();
  if (next_look_.passed()) {
    page_overdue_copies(task, station_, records_);
    next_look_ = Deadline(std::min(longest_sleep, task.wiring().config().moves.heartbeat));
  }
}

Status Agent::run(const std::stop_token& stop) {
  station_.heartbeat.start();
  watch_serial_anew();
  while (!stop.stop_requested() && !station_.heartbeat.was_displaced()) {
    pass(Pass(station_.switchboard, stop).task());
    schedule_responder();
    waker_.sleep(stop, std::min({schedule(), schedule_watch(), schedule_installer(), schedule_patrol(),
                                 next_look_.left(), relist_at_.left()}));
  }
  return station_.heartbeat.was_displaced() ? station_.heartbeat.flush() : Status();
}

}  // namespace rehome
