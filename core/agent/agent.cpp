#include "core/agent/agent.h"

#include <malloc.h>

#include <algorithm>

#include "core/agent/app_checks.h"
#include "core/agent/deployment.h"
#include "core/agent/identity.h"
#include "core/agent/local_start.h"
#include "core/protocol/deadlines.h"
#include "core/protocol/evidence.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

constexpr int most_jobs_of_a_kind = 16;
// The loop wakes this often at least, to feed the watchdog and to look for overdue standby copies.
constexpr Duration longest_sleep = 5s;
// The delay before a failed wait on the serial is retried.
constexpr Duration rewait_pause = 500ms;

// The delay before a failed read of the records is retried. The serial will not announce the same change
// again.
constexpr Duration relist_pause = 1s;

// The timeout of a wait on the serial during a live move. A store that has to poll does so more often in a
// shorter wait.
constexpr Duration wait_in_a_live_move = 750ms;
// A bucket lists this many objects in one request.
constexpr size_t records_to_a_page = 1000;

// Gives the supervisor a turn if the host's lock is free. Returns the time until the next turn is due.
Duration supervise_if_unlocked(Task& task, const Disk& disk, const HostName& host,
                               InstanceSupervisor& supervisor) {
  const Result<FileLock> lock = disk.try_lock_host(host);
  if (!lock && !failed_with(lock, Code::conflict)) task.log(Level::warning, lock.error().str());
  return lock ? supervisor.turn(task) : 100ms;
}

bool may_have_instances(Task& task, const Disk& disk) {
  if (!is_present(disk.identity_file()).value_or(true)) return false;
  const Result<Rows> rows = task.call(hooks::registry_rows, {});
  return !rows || !rows->rows.empty();
}

}  // namespace

// The schedule of one worker: when its next turn is due, and the thread that runs the turn. Only the main
// loop calls its methods.
class Agent::Job {
 public:
  // Makes a turn due now. If one is running, another follows it.
  void prompt() { prompted_ = true; }
  void cancel() { thread_.request_stop(); }
  bool is_running() const { return thread_.joinable(); }
  Duration time_to_turn() const { return prompted_ ? 0ms : due_.left(); }
  bool awaits_prompt() const { return !is_running() && time_to_turn() > Task::no_deadline / 2; }

  // Runs `turn` on a new thread, and wakes `waker` when it ends. `turn` returns the time until the next is
  // due.
  void start(const CurrentWiring& current_wiring, Waker& waker, std::function<Duration(Task&)> turn) {
    prompted_ = done_ = false;
    thread_ =
        std::jthread([this, &current_wiring, &waker, take = std::move(turn)](const std::stop_token& stop) {
          wait_ = take(ScopedTask(current_wiring, stop).task());
          done_ = true;
          waker.wake();
        });
  }

  // Joins the thread of a turn that has ended, and returns whether there was one.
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

// The workers of one instance, and what the main loop remembers of its last record.
struct Agent::Host {
  Host(AgentServices& services, const HostName& name) : supervisor(services, name) {}

  void prompt_supervisor() {
    supervisor.expect_change();
    supervising.prompt();
  }

  bool has_failed_to_move() const { return !moving.is_running() && roles && roles->has_failed(); }
  // Whether a move has stopped the app, or has yet to restart it after a postponed cut. Such a turn does not
  // wait for a slot.
  bool is_in_cut() const {
    return !operation.empty() && (!properties(state).is_before_stop() || has_postponed_cut);
  }
  bool is_at_rest() const {
    return operation.empty() && supervising.awaits_prompt() && moving.awaits_prompt() &&
           replicating.awaits_prompt();
  }

  InstanceSupervisor supervisor;
  std::unique_ptr<RoleRunner> roles;  // Made at its first turn, since most instances never move.
  std::string operation;              // The move or staging that this box takes part in, if any.
  State state = State::none;
  bool has_postponed_cut = false;
  int64_t retries = 0;
  Job supervising;
  Job moving;
  Job replicating;
};

Result<std::unique_ptr<Agent>> Agent::join(CurrentWiring& current_wiring) {
  ScopedTask first(current_wiring);
  Task& task = first.task();
  const Wiring& wiring = task.wiring();
  const Disk disk(wiring.config().box.data_dir);
  if (!may_have_instances(task, disk)) TRY(vet_unused_stores(task, wiring.config().box));
  const DiskId id = TRY(claim_disk(wiring.config()));
  auto agent = std::make_unique<Agent>(current_wiring, TRY(DataDirLock::take(disk)), id);
  TRY(agent->load_local_state(task));
  // The monitor and the router start before the next call to the store, so that a store which hangs keeps no
  // app down.
  AppMonitor& monitor = agent->services_.monitor;
  monitor.start(agent->waker_);
  agent->services_.routes.start();
  agent->plugin_services_.follow_wiring();
  TRY(check_is_no_clone(task, wiring.config(), id, [&] { monitor.note_store_answered(); }));
  // If the store is out of reach, the agent still starts, so that it can supervise its apps.
  if (Status joined = agent->services_.heartbeat.flush(10s); failed_with(joined, Code::forbidden))
    TRY(joined);
  // An error is harmless: without this note, the start after a power cut only takes longer.
  static_cast<void>(note_machine(wiring.config()));
  agent->prover_.start();
  return agent;
}

Agent::Agent(CurrentWiring& current_wiring, std::unique_ptr<DataDirLock> lock, const DiskId& disk)
    : data_dir_lock_(std::move(lock)),
      services_(current_wiring, disk),
      watching_(std::make_unique<Job>()),
      installing_(std::make_unique<Job>()),
      checking_services_(std::make_unique<Job>()),
      responding_(std::make_unique<Job>()) {}

Agent::~Agent() {
  services_.monitor.stop();
  watcher_ = {};
  watching_.reset();
  installing_.reset();
  checking_services_.reset();
  responding_.reset();
  for (auto& [name, each] : hosts_) {
    each->supervising.cancel();
    each->moving.cancel();
    each->replicating.cancel();
  }
  hosts_.clear();
  services_.heartbeat.sign_off();
}

Agent::Host& Agent::host(const HostName& name) {
  std::unique_ptr<Host>& found = hosts_[name];
  if (!found) found = std::make_unique<Host>(services_, name);
  awake_[name] = found.get();
  return *found;
}

// Schedules work for the instances and journals on this box's disk. It does not depend on the store.
Status Agent::load_local_state(Task& task) {
  std::vector<Path> places{services_.disk.root()};
  for (const Row& row : TRY(task.call(hooks::registry_rows, {})).rows) {
    if (!row.dir.empty()) places.push_back(row.dir);
    if (row.hold.empty()) {
      const Instance instance = locate_instance(task.wiring().config(), row.host, row.app, row);
      if (is_meant_to_run(row, instance)) services_.monitor.watch(instance);
      services_.monitor.report(row.host, ServedHost{row.host});
      if (row.standby_interval(instance.app)) standby_.expect_copy(row.host, task.now());
    }
    host(row.host).prompt_supervisor();
  }
  for (const std::string& name : TRY(list_directory(services_.disk.journals()))) {
    if (const Result<HostName> known = HostName::parse(name)) host(*known).moving.prompt();
  }
  // A disk that is full or failing must not keep the agent from its apps.
  if (const Status taken = data_dir_lock_->sync_after_crash(places); !taken)
    task.log(Level::warning, taken.error().str());
  return {};
}

// Wakes the main loop when the store's serial changes, as it does after every transition and changed report.
// To make up for a missed bump, it also has the records listed periodically. The period grows with their
// number, so the rate of requests stays the same.
void Agent::watch_serial(const std::stop_token& stop) {
  Waker never;
  Deadline next_listing;
  for (std::string version; !stop.stop_requested();) {
    const Duration period =
        std::min<Duration>(30s, 10 * services_.wiring.current()->config().moves.heartbeat);
    const Duration timeout = is_in_live_move_ ? std::min(period, wait_in_a_live_move) : period;
    if (next_listing.passed()) next_listing = Deadline(period * pages_of_records_.load());
    const Result<ObjectVersion> seen = ScopedTask(services_.wiring, stop)
                                           .task()
                                           .call(hooks::store_wait, {"", keys::serial, version, timeout});
    if (!seen) never.sleep(stop, rewait_pause);
    const bool is_bumped = seen && std::exchange(version, seen->version) != seen->version;
    if (seen && !is_bumped && !next_listing.passed()) continue;
    store_changed_ = true;
    if (is_bumped) may_have_question_ = true;
    waker_.wake();
  }
}

void Agent::on_record_changed(const Record& record) {
  const BoxName& box = services_.box.name;
  const std::string operation = assigned_roles(record, box).empty() ? "" : operation_of(record);
  if (record.holder != box && operation.empty() && !hosts_.contains(record.host)) return;
  Host& each = host(record.host);
  services_.monitor.note_record(record);
  services_.throttle.set_exempt(record.host, !properties(record.state()).is_before_stop());
  // A running turn is cancelled only if its move has turned back, been resolved, or ended. Otherwise long
  // work is worth finishing.
  const bool turns_back = properties(record.state()).goes_back() && record.state() != each.state;
  const int64_t retries = record.move ? record.move->retries : 0;
  const bool was_resolved = retries > std::exchange(each.retries, retries);
  if (turns_back || was_resolved || (!record.move && !each.operation.empty() && operation != each.operation))
    each.moving.cancel();
  if (!operation.empty() || !each.operation.empty()) each.moving.prompt();
  each.operation = operation;
  each.state = record.state();
  each.has_postponed_cut = has_just_given_up_cut(record);
  each.supervising.cancel();
  each.prompt_supervisor();
  // A move needs the WAL follower and the bandwidth for itself, and an upgrade's data may yet be undone.
  if (record.move || record.is_restarting() || record.wish == Wish::deleted) each.replicating.cancel();
  if (!record.move) each.replicating.prompt();
}

Status Agent::read_records(Task& task) {
  for (const ListedObject& object : TRY(task.call(hooks::store_list, {"", keys::records})).objects) {
    if (object.key == keys::store_move) store_move_.note_announcement(object.stamp);
    const std::optional<HostName> name = keys::name_in<HostName>(object.key, keys::records);
    if (!name || stamps_[object.key] == object.stamp) continue;
    status_.note_loop_progress();
    const Result<std::optional<Record>> read = read_record(task, *name);
    if (!read) task.log(Level::warning, read.error().str());
    if (!read && !failed_with(read, Code::corrupt)) relist_at_ = Deadline(relist_pause);
    if (!read || !*read) continue;
    stamps_[object.key] = object.stamp;
    records_.insert_or_assign(*name, **read);
    to_install_.insert(*name);
    if (is_service(task.wiring(), (*read)->app)) checking_services_->prompt();
    if (services_.paging.has_any_for(*name)) watching_->prompt();
    status_.note_record(**read);
    services_.routes.note_record(**read);
    on_record_changed(**read);
  }
  if (relist_at_.left() > relist_pause) services_.routes.note_all_records();
  pages_of_records_ = static_cast<int>(1 + records_.size() / records_to_a_page);
  is_in_live_move_ = std::ranges::any_of(records_, [this](const auto& entry) {
    const std::optional<Move>& move = entry.second.move;
    return move && move->mode == Mode::live && !move->stuck &&
           !assigned_roles(entry.second, services_.box.name).empty();
  });
  if (!std::exchange(has_listed_, true)) watching_->prompt();
  // The change may also have been to another box's report, which the roles wait for.
  for (auto& [name, each] : awake_) {
    if (!each->operation.empty() && !each->has_failed_to_move()) each->moving.prompt();
  }
  return {};
}

// Runs the watch role, which pages about overdue moves and silent boxes.
Duration Agent::schedule_watch() {
  watching_->collect();
  if (watching_->is_running() || !services_.heartbeat.has_joined()) return Task::no_deadline;
  if (const Duration left = watching_->time_to_turn(); left > 0ms) return left;
  const std::shared_ptr<Wiring> wiring = services_.wiring.current();
  if (std::exchange(watched_under_, wiring).lock() != wiring) holders_of_interest_.reset();
  const auto is_of_interest = [this](const BoxName& holder) {
    return !holders_of_interest_ || std::ranges::count(*holders_of_interest_, holder) > 0;
  };
  std::vector<Record> instances;
  for (const auto& [name, record] : records_) {
    if (record.wish != Wish::deleted && (record.move || is_of_interest(record.holder)))
      instances.push_back(record);
  }
  watching_->start(services_.wiring, waker_,
                   [this, is_of_interest, records = std::move(instances)](Task& task) mutable {
                     const bool is_large = records.size() > records_to_a_page;
                     std::optional<std::vector<BoxName>> wanted =
                         services_.paging.run_watch_role(task, std::move(records));
                     services_.heartbeat.set_pending_pages(services_.paging.pending());
                     // The call copied each record several times, and malloc would keep that memory.
                     if (is_large) ::malloc_trim(0);
                     const bool missed_some = wanted && !std::ranges::all_of(*wanted, is_of_interest);
                     holders_of_interest_ = std::move(wanted);
                     return missed_some ? 0ms : task.wiring().config().moves.heartbeat;
                   });
  return Task::no_deadline;
}

// Runs the installer of builds: for all instances at each heartbeat, and in between for those whose records
// change.
Duration Agent::schedule_installer() {
  installing_->collect();
  if (installing_->is_running() || !has_listed_ || !services_.heartbeat.has_joined())
    return Task::no_deadline;
  InstallRequest request{.full = next_full_install_.passed()};
  if (!request.full && to_install_.empty()) return next_full_install_.left();
  const std::shared_ptr<Wiring> wiring = services_.wiring.current();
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
  installing_->start(services_.wiring, waker_, [request](Task& task) {
    const Result<Nothing> done = task.call(hooks::builds_install, request);
    if (!done && !failed_with(done, Code::cancelled))
      task.log(Level::warning, text("the installer: {}", done.error()));
    return Task::no_deadline;
  });
  return Task::no_deadline;
}

// Runs the ServiceChecker.
Duration Agent::schedule_service_checks() {
  checking_services_->collect();
  if (checking_services_->is_running()) return Task::no_deadline;
  if (const Duration left = checking_services_->time_to_turn(); left > 0ms) return left;
  const std::shared_ptr<Wiring> wiring = services_.wiring.current();
  std::vector<Record> services;
  for (const auto& [name, record] : records_) {
    if (record.wish != Wish::deleted && is_service(*wiring, record.app)) services.push_back(record);
  }
  checking_services_->start(services_.wiring, waker_, [this, records = std::move(services)](Task& task) {
    const Duration wait = service_checker_.check_all(task, records);
    return records.empty() ? Task::no_deadline : wait;
  });
  return Task::no_deadline;
}

bool Agent::is_in_live_cut() const {
  return std::ranges::any_of(awake_, [this](const auto& entry) {
    const auto record = records_.find(entry.first);
    return record != records_.end() && (is_in_pause(record->second, services_.box.name) ||
                                        awaits_cut(record->second, services_.box.name));
  });
}

// A dry run keeps bumping the serial until it is answered. So an idle agent need not look for questions, and
// a live cut can go first.
void Agent::schedule_responder() {
  responding_->collect();
  if (responding_->is_running() || is_in_live_cut() || !may_have_question_.exchange(false)) return;
  responding_->start(services_.wiring, waker_, [this](Task& task) {
    if (const Status looked = responder_.answer_new_questions(task); !looked)
      task.log(Level::debug, text("the questions of dry runs cannot be listed: {}", looked.error()));
    return Task::no_deadline;
  });
}

// Runs the workers of each instance.
Duration Agent::schedule() {
  int supervising = 0;
  int moving = 0;
  int replicating = 0;
  for (auto& [name, each] : awake_) {
    each->supervising.collect();
    each->replicating.collect();
    if (each->moving.collect()) each->prompt_supervisor();
    supervising += each->supervising.is_running() ? 1 : 0;
    moving += each->moving.is_running() ? 1 : 0;
    replicating += each->replicating.is_running() ? 1 : 0;
  }
  std::erase_if(awake_, [](const auto& entry) { return entry.second->is_at_rest(); });
  Duration wait = Task::no_deadline;
  const auto consider = [&](Job& job, int& running, bool needs_slot, const auto& turn) {
    if (job.is_running() || (needs_slot && running >= most_jobs_of_a_kind)) return;
    if (const Duration left = job.time_to_turn(); left > 0ms) {
      wait = std::min(wait, left);
      return;
    }
    job.start(services_.wiring, waker_, turn);
    ++running;
  };
  for (auto& entry : awake_) {
    Host& each = *entry.second;
    if (services_.heartbeat.has_joined()) {
      consider(each.moving, moving, !each.is_in_cut(), [this, &each, name = entry.first](Task& task) {
        if (!each.roles) each.roles = std::make_unique<RoleRunner>(services_, name, each.supervisor);
        return each.roles->turn(task);
      });
      consider(each.replicating, replicating, true,
               [this, name = entry.first](Task& task) { return standby_.update(task, name); });
    }
    // The supervisor fires timers, which must not run between two steps of a move.
    if (each.moving.is_running() && !properties(each.state).is_before_stop()) continue;
    consider(each.supervising, supervising, true, [this, &each, name = entry.first](Task& task) {
      return supervise_if_unlocked(task, services_.disk, name, each.supervisor);
    });
  }
  return wait;
}

Problems Agent::apply_reload() {
  ++services_.reloads;
  services_.heartbeat.mark_stale();
  // Write the entry now, so that a command which follows the reload sees the new roles.
  static_cast<void>(services_.heartbeat.flush());
  services_.events.on_reload();
  services_.notices.on_reload();
  services_.paging.on_reload();
  services_.routes.resend();
  rewired_ = true;
  waker_.wake();
  return plugin_services_.follow_wiring();
}

void Agent::restart_serial_watcher() {
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_serial(stop); });
}

// One iteration of the main loop: finds out what has changed, and prompts the workers that it concerns.
void Agent::pass(Task& task) {
  status_.note_loop_progress();
  if (rewired_.exchange(false)) {
    // The watcher's long wait would keep the old wiring, and so the old plugins, alive.
    restart_serial_watcher();
    checking_services_->prompt();
    for (auto& [name, each] : hosts_) {
      host(name).prompt_supervisor();
      if (each->moving.is_running() || each->roles) each->moving.prompt();
      // An app's `replication` may have changed.
      if (each->state == State::none) each->replicating.prompt();
    }
  }
  if (store_changed_.exchange(false) || relist_at_.passed()) {
    relist_at_ = Deadline(Task::no_deadline);
    const Status read = read_records(task);
    if (!read) task.log(Level::warning, text("the records cannot be listed: {}", read.error()));
    if (!read) relist_at_ = Deadline(relist_pause);
    if (!is_in_live_cut()) prover_.look_for_invitations();
  }
  for (const HostName& name : services_.monitor.take_hosts_to_prompt()) host(name).prompt_supervisor();
  if (next_standby_check_.passed()) {
    standby_.page_overdue(task, records_);
    next_standby_check_ = Deadline(std::min(longest_sleep, task.wiring().config().moves.heartbeat));
  }
}

Status Agent::run(const std::stop_token& stop) {
  services_.heartbeat.start();
  restart_serial_watcher();
  while (!stop.stop_requested() && !services_.heartbeat.was_displaced() && !has_store_moved()) {
    pass(ScopedTask(services_.wiring, stop).task());
    schedule_responder();
    waker_.sleep(stop, std::min({schedule(), schedule_watch(), schedule_installer(),
                                 schedule_service_checks(), next_standby_check_.left(), relist_at_.left()}));
  }
  return services_.heartbeat.was_displaced() ? services_.heartbeat.flush() : Status();
}

}  // namespace rehome
