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
#include "sdk/internal/box/rows.h"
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
constexpr int64_t records_to_a_page = 1000;
// With more records than this, a listing is followed by a rest that grows with their number.
constexpr int64_t records_listed_at_once = 100;
// So is one while this many moves are in flight here, which change the serial all the time.
constexpr int64_t moves_of_a_drain = 4;

// Gives the supervisor a turn if the host's lock is free. Returns the time until the next turn is due.
Duration supervise_if_unlocked(Task& task, const Disk& disk, const HostName& host,
                               InstanceSupervisor& supervisor) {
  const Result<FileLock> lock = disk.try_lock_host(host);
  if (!lock && !failed_with(lock, Code::conflict)) task.log(Level::warning, lock.error().str());
  return lock ? supervisor.turn(task) : 100ms;
}

bool may_have_instances(Task& task, const Disk& disk) {
  if (!is_present(disk.identity_file()).value_or(true)) return false;
  const Result<Rows> rows = task.call(hooks::registry_rows, {.limit = 1});
  return !rows || !rows->rows.empty();
}

}  // namespace

// The workers of one instance, and what the main loop remembers of its last record.
struct Agent::Host {
  explicit Host(std::shared_ptr<InstanceSupervisor> its_supervisor) : supervisor(std::move(its_supervisor)) {}

  void prompt_supervisor() {
    supervisor->expect_change();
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
  bool has_turn_due() const {
    return supervising.is_running() || replicating.is_running() || supervising.time_to_turn() == 0ms ||
           replicating.time_to_turn() == 0ms;
  }

  std::shared_ptr<InstanceSupervisor> supervisor;
  std::unique_ptr<RoleRunner> roles;  // Made at its first turn, since most instances never move.
  std::string operation;              // The move or staging that this box takes part in, if any.
  State state = State::none;
  bool has_postponed_cut = false;
  std::atomic<bool> has_woken = false;  // Since the last turn of `replicating`.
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
  monitor.start(agent->services_.main_loop);
  agent->services_.routes.start();
  agent->wakes_.start();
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
      wakes_(services_, [this](Task& task, const HostName& name) {
        supervisors_.of(name)->turn(task, InstanceSupervisor::Extent::wake);
        services_.monitor.prompt(name);
      }) {}

Agent::~Agent() {
  wakes_.stop();
  services_.monitor.stop();
  watcher_ = {};
  box_jobs_.reset();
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
  if (!found) found = std::make_unique<Host>(supervisors_.of(name));
  active_[name] = found.get();
  return *found;
}

// Schedules work for the instances and journals on this box's disk. It does not depend on the store.
Status Agent::load_local_state(Task& task) {
  std::vector<Path> places{services_.disk.root()};
  const std::vector<std::string> asleep = TRY(list_directory(sleep_notes(services_.disk)));
  TRY(for_each_row(task, [&](const Row& row) {
    const bool sleeps = std::ranges::binary_search(asleep, row.host.str());
    if (!row.dir.empty() && !(sleeps && is_within(row.dir, services_.disk.root()))) places.push_back(row.dir);
    if (sleeps && row.hold.empty()) return services_.sleepers.add(row.host, row.app);
    if (row.hold.empty()) {
      const Instance instance = locate_instance(task.wiring().config(), row.host, row.app, row);
      if (is_meant_to_run(row, instance)) services_.monitor.watch(instance);
      services_.monitor.report(row.host, ServedHost{row.host});
      if (row.standby_interval(instance.app)) standby_.expect_copy(row.host, task.now());
    }
    host(row.host).prompt_supervisor();
  }));
  find_sleepers_that_need_turn(task);
  for (const std::string& name : TRY(list_directory(services_.disk.journals()))) {
    const Result<HostName> known = HostName::parse(name);
    // A sleeping instance's standby copy has a journal, which leaves nothing to do.
    if (known &&
        (!services_.sleepers.contains(*known) || has_move_journal(services_.disk, *known).value_or(true)))
      host(*known).moving.prompt();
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
  Stopwatch since_listing;
  for (std::string version; !stop.stop_requested();) {
    const Duration period =
        std::min<Duration>(30s, 10 * services_.wiring.current()->config().moves.heartbeat);
    const Duration timeout = is_in_live_move_ ? std::min(period, wait_in_a_live_move) : period;
    const Result<ObjectVersion> seen = ScopedTask(services_.wiring, stop)
                                           .task()
                                           .call(hooks::store_wait, {"", keys::serial, version, timeout});
    if (!stop.stop_requested()) services_.records.note_store_answers(seen.has_value());
    if (!seen) never.sleep(stop, rewait_pause);
    const bool is_bumped = seen && std::exchange(version, seen->version) != seen->version;
    const int64_t pages = 1 + static_cast<int64_t>(services_.records.size()) / records_to_a_page;
    if (seen && !is_bumped && since_listing.elapsed() < period * pages) continue;
    since_listing = {};
    if (is_bumped) services_.records.note_announcement();
    store_changed_ = true;
    if (is_bumped) box_jobs_->note_question();
    services_.main_loop.wake();
  }
}

void Agent::on_record_changed(const Record& record) {
  const BoxName& box = services_.box.name;
  const std::string operation = assigned_roles(record, box).empty() ? "" : operation_of(record);
  if (record.holder != box && operation.empty() && !hosts_.contains(record.host) &&
      !services_.sleepers.contains(record.host))
    return;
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

// Returns whether the instance sleeps here, and has acted on this record already. It reads the note the first
// time, so that a start of the agent need not wait for all of them.
bool Agent::can_sleep_on(Task& task, const Record& record) {
  std::optional<Sleeper> sleeper = services_.sleepers.find(record.host);
  if (!sleeper || hosts_.contains(record.host) || !is_at_rest(record)) return false;
  if (!sleeper->revision) {
    const Result<FileLock> lock = services_.disk.try_lock_host(record.host);
    const std::optional<SleepNote> note =
        load_sleep_note(services_.disk, record.host, record.incarnation).value_or(std::nullopt);
    if (!lock || !note) return false;
    services_.sleepers.set(record.host, record.app, *note);
    services_.heartbeat.set_served(record.host, served_of(record.host, *note));
    sleeper = services_.sleepers.find(record.host);
  }
  return sleeper && sleeper->revision == record.revision && !needs_turn_(task, *sleeper);
}

void Agent::on_record_read(Task& task, const Record& record) {
  box_jobs_->note_record(task, record);
  status_.note_record(record);
  const bool is_first_read = !services_.sleepers.find(record.host).value_or(Sleeper()).revision;
  const bool sleeps_on = can_sleep_on(task, record);
  // The router is sent all hosts once every record has been read.
  if (sleeps_on && is_first_read && !services_.routes.has_all_records()) return;
  services_.routes.note_change(record.host);
  box_jobs_->install_for(record.host);
  if (sleeps_on) return;
  if (services_.sleepers.contains(record.host) && !hosts_.contains(record.host) && is_at_rest(record)) {
    backlog_.insert(record.host);
  } else {
    on_record_changed(record);
  }
}

void Agent::list_records(Task& task) {
  list_at_ = Deadline(Task::no_deadline);
  const Result<std::optional<std::string>> store_move = services_.records.list(
      task, [this](const HostName& name) { return services_.sleepers.contains(name); });
  if (store_move && *store_move) store_move_.note_announcement(**store_move);
  if (!store_move) {
    task.log(Level::warning, text("the records cannot be listed: {}", store_move.error()));
    list_at_ = Deadline(relist_pause);
  }
  const auto count = static_cast<int64_t>(services_.records.size());
  const auto is_moving = [](const auto& entry) { return !entry.second->operation.empty(); };
  const bool is_draining = std::ranges::count_if(active_, is_moving) >= moves_of_a_drain;
  earliest_listing_ =
      Deadline(std::max(Duration((count - records_listed_at_once) / 16), is_draining ? 250ms : 0ms));
  if (count > records_to_a_page) ::malloc_trim(0);
  has_listed_ = has_listed_ || store_move;
}

// A move does not wait for the next listing.
void Agent::read_own_moves(Task& task) {
  for (const Record& moving : services_.records.moving()) {
    if (assigned_roles(moving, services_.box.name).empty()) continue;
    if (const std::optional<Record> record = services_.records.read_again(task, moving.host))
      on_record_read(task, *record);
  }
}

// Reads the records that have changed.
void Agent::follow_store(Task& task) {
  RecordView& records = services_.records;
  const bool has_changed = store_changed_.exchange(false);
  if (has_changed) list_at_ = {};
  const bool lists = list_at_.passed() && earliest_listing_.passed();
  if (!has_changed && !lists && !records.has_unread()) return;
  if (lists) list_records(task);
  if (has_changed && !lists) read_own_moves(task);
  for (const Record& record : records.read_some(task)) on_record_read(task, record);
  if (records.has_missed_any() && list_at_.left() > relist_pause) list_at_ = Deadline(relist_pause);
  if (has_listed_ && !records.has_unread()) {
    if (!records.has_missed_any()) services_.routes.note_all_records();
    box_jobs_->note_all_records();
  }
  is_in_live_move_ = std::ranges::any_of(records.moving(), [this](const Record& record) {
    return record.move->mode == Mode::live && !record.move->stuck &&
           !assigned_roles(record, services_.box.name).empty();
  });
  if (!has_changed && !lists) return;
  // The change may also have been to another box's report, which the roles wait for.
  for (auto& [name, each] : active_) {
    if (!each->operation.empty() && !each->has_failed_to_move()) each->moving.prompt();
  }
  if (lists && !is_in_live_cut()) prover_.look_for_invitations();
}

bool Agent::is_in_live_cut() const {
  return std::ranges::any_of(active_, [this](const auto& entry) {
    const std::optional<Record> record =
        entry.second->operation.empty() ? std::nullopt : services_.records.find(entry.first);
    return record && (is_in_pause(*record, services_.box.name) || awaits_cut(*record, services_.box.name));
  });
}

// An instance that sleeps, or has left, keeps no workers.
void Agent::retire_idle_workers() {
  for (auto next = active_.begin(); next != active_.end();) {
    const auto [name, each] = *next++;
    if (!each->is_at_rest()) continue;
    active_.erase(name);
    if (!each->supervisor->is_dispensable() || has_move_journal(services_.disk, name).value_or(true))
      continue;
    hosts_.erase(name);
    supervisors_.drop(name);
    services_.monitor.forget_record(name);
  }
}

// Runs the workers of each instance.
Duration Agent::schedule() {
  int supervising = 0;
  int moving = 0;
  int replicating = 0;
  for (auto& [name, each] : active_) {
    each->supervising.collect();
    each->replicating.collect();
    if (each->moving.collect()) each->prompt_supervisor();
    supervising += each->supervising.is_running() ? 1 : 0;
    moving += each->moving.is_running() ? 1 : 0;
    replicating += each->replicating.is_running() ? 1 : 0;
  }
  retire_idle_workers();
  Duration wait = Task::no_deadline;
  const auto consider = [&](Job& job, int& running, bool needs_slot, const auto& turn) {
    if (job.is_running() || (needs_slot && running >= most_jobs_of_a_kind)) return;
    if (const Duration left = job.time_to_turn(); left > 0ms) {
      wait = std::min(wait, left);
      return;
    }
    job.start(services_.wiring, services_.main_loop, turn);
    ++running;
  };
  for (auto& entry : active_) {
    Host& each = *entry.second;
    if (services_.heartbeat.has_joined()) {
      consider(each.moving, moving, !each.is_in_cut(), [this, &each, name = entry.first](Task& task) {
        if (!each.roles) each.roles = std::make_unique<RoleRunner>(services_, name, *each.supervisor);
        return each.roles->turn(task);
      });
      consider(each.replicating, replicating, true, [this, &each, name = entry.first](Task& task) {
        return standby_.update(task, name, each.has_woken.exchange(false));
      });
    }
    // The supervisor fires timers, which must not run between two steps of a move.
    if (each.moving.is_running() && !properties(each.state).is_before_stop()) continue;
    consider(each.supervising, supervising, true, [this, &each, name = entry.first](Task& task) {
      return supervise_if_unlocked(task, services_.disk, name, *each.supervisor);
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
  services_.main_loop.wake();
  return plugin_services_.follow_wiring();
}

void Agent::restart_serial_watcher() {
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_serial(stop); });
}

void Agent::find_sleepers_that_need_turn(const Task& task) {
  const auto needs_turn = [&](const Sleeper& sleeper) { return needs_turn_(task, sleeper); };
  for (const HostName& name : services_.sleepers.select(needs_turn)) backlog_.insert(name);
}

void Agent::follow_reload(Task& task) {
  // The watcher's long wait would keep the old wiring, and so the old plugins, alive.
  restart_serial_watcher();
  box_jobs_->note_reload();
  for (auto& [name, each] : hosts_) {
    host(name).prompt_supervisor();
    if (each->moving.is_running() || each->roles) each->moving.prompt();
    // An app's `replication` may have changed.
    if (each->state == State::none) each->replicating.prompt();
  }
  find_sleepers_that_need_turn(task);
}

// Gives workers to the instances that have woken or fallen asleep, and to the next few of the backlog.
void Agent::follow_sleepers() {
  for (const HostName& name : services_.sleepers.take_changes()) {
    Host& each = host(name);
    if (!services_.sleepers.contains(name)) {
      each.has_woken = true;
      each.replicating.cancel();
      box_jobs_->install_for(name);
    }
    if (each.state == State::none) each.replicating.prompt();
  }
  if (backlog_.empty()) return;
  int64_t waiting =
      std::ranges::count_if(active_, [](const auto& entry) { return entry.second->has_turn_due(); });
  for (; waiting < int64_t{2} * most_jobs_of_a_kind && !backlog_.empty(); ++waiting) {
    const HostName name = backlog_.extract(backlog_.begin()).value();
    Host& each = host(name);
    each.prompt_supervisor();
    each.replicating.prompt();
  }
}

// One iteration of the main loop: finds out what has changed, and prompts the workers that it concerns.
void Agent::pass(Task& task) {
  status_.note_loop_progress();
  if (rewired_.exchange(false)) follow_reload(task);
  follow_store(task);
  for (const HostName& name : services_.monitor.take_hosts_to_prompt()) host(name).prompt_supervisor();
  if (next_standby_check_.passed()) {
    standby_.page_overdue(task);
    for (const HostName& name : standby_.due_for_eviction(task)) backlog_.insert(name);
    next_standby_check_ = Deadline(std::min(longest_sleep, task.wiring().config().moves.heartbeat));
  }
  follow_sleepers();
}

Status Agent::run(const std::stop_token& stop) {
  services_.heartbeat.start();
  restart_serial_watcher();
  while (!stop.stop_requested() && !services_.heartbeat.was_displaced() && !has_store_moved()) {
    pass(ScopedTask(services_.wiring, stop).task());
    const Duration to_listing = std::max(list_at_.left(), earliest_listing_.left());
    services_.main_loop.sleep(
        stop, std::min({box_jobs_->schedule(is_in_live_cut()), schedule(), next_standby_check_.left(),
                        services_.records.has_unread() ? 0ms : to_listing,
                        backlog_.empty() ? longest_sleep : 20ms}));
  }
  return services_.heartbeat.was_displaced() ? services_.heartbeat.flush() : Status();
}

}  // namespace rehome
