#include "core/agent/app_monitor.h"

#include "core/agent/app_checks.h"
#include "core/agent/local_start.h"
#include "core/notify/rules.h"
#include "core/protocol/locate.h"
#include "core/protocol/transitions.h"
#include "sdk/internal/box/start_check.h"

namespace rehome {
namespace {

// How often the monitor polls for exits and due timers. A poll makes no request to the store.
constexpr Duration poll_interval = 500ms;
// How long a supervisor has to restart an app before the monitor does. A new agent gets longer, as it has yet
// to connect to the store. Both times end just before a poll.
constexpr Duration supervisor_timeout = 900ms;
constexpr Duration first_supervisor_timeout = 1400ms;

std::string placement_of(const Incarnation& incarnation, int64_t generation) {
  return text("{}/{}", incarnation, generation);
}

Path history_file(const Instance& instance) { return instance.run_dir / "restarts.json"; }

RestartHistory load_history(const Instance& instance) {
  const std::optional<Marker> marker = load_document<Marker>(instance.marker_file).value_or(std::nullopt);
  const RestartHistory fresh{marker ? placement_of(marker->incarnation, marker->generation) : ""};
  const Result<RestartHistory> saved = read_file(history_file(instance))
                                           .and_then([](const std::string& json) { return parse_json(json); })
                                           .and_then(decode<RestartHistory>);
  return saved && saved->placement == fresh.placement ? *saved : fresh;
}

}  // namespace

// A thread that does one piece of work at a time. Only the monitor's own thread touches `thread`.
struct AppMonitor::Worker {
  bool is_busy() const { return thread.joinable() && !is_done; }

  std::atomic<bool> is_done = false;
  std::jthread thread;
};

struct AppMonitor::Watched {
  Watched(HostName name, RestartHistory history)
      : host(std::move(name)), saved_restarts(history.restarts), health(std::move(history)), reported{host} {}

  const HostName host;
  Mutex starting;  // Held while the app is started or stopped. Taken before `mutex_`.
  std::atomic<bool> is_watched = true;
  std::atomic<int64_t> saved_restarts;

  // Guarded by the monitor's `mutex_`, which an annotation here cannot name.
  AppHealth health;
  ServedHost reported;  // As the supervisor last reported it.
  ServedHost published;
  bool is_refused = false;
  std::string timer_problem;
  Deadline supervisor_deadline{first_supervisor_timeout};
  Backoff attempts{1s, 10s};
  std::string ending_cause;  // While the monitor stops an unhealthy app.

  // Only the monitor's own thread uses these.
  Duration grace = 0ms;
  std::optional<Stopwatch> unhealthy_for;
  std::string paged_rule;
  bool may_have_pages = true;  // An earlier agent may have left some open.
  Worker checker;
  Worker restarter;
};

void AppMonitor::start(Waker& agent) {
  const Lock lock(mutex_);
  agent_ = &agent;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void AppMonitor::stop() {
  thread_ = {};
  std::vector<std::shared_ptr<Watched>> apps = all_watched();
  {
    const Lock lock(mutex_);
    agent_ = nullptr;
    apps.insert(apps.end(), unwatched_.begin(), unwatched_.end());
  }
  for (const auto& app : apps) {
    app->checker.thread.request_stop();
    app->restarter.thread.request_stop();
  }
  for (const auto& app : apps) {
    app->checker.thread = {};
    app->restarter.thread = {};
  }
}

std::set<HostName> AppMonitor::take_hosts_to_prompt() {
  const Lock lock(mutex_);
  return std::exchange(hosts_to_prompt_, {});
}

void AppMonitor::prompt_supervisor(const HostName& host) {
  hosts_to_prompt_.insert(host);
  if (agent_ != nullptr) agent_->wake();
}

void AppMonitor::note_record(const Record& record) {
  const bool may_run = record.holder == wiring_.current()->config().box.name &&
                       record.wish == Wish::running && properties(record.state()).app_may_run();
  const Lock lock(mutex_);
  permitted_[record.host] = may_run ? placement_of(record.incarnation, record.generation) : "";
}

void AppMonitor::forget_record(const HostName& host) {
  const Lock lock(mutex_);
  permitted_.erase(host);
}

std::shared_ptr<AppMonitor::Watched> AppMonitor::find(const HostName& host) const {
  const Lock lock(mutex_);
  const auto found = watched_.find(host);
  return found != watched_.end() ? found->second : nullptr;
}

std::vector<std::shared_ptr<AppMonitor::Watched>> AppMonitor::all_watched() const {
  const Lock lock(mutex_);
  std::vector<std::shared_ptr<Watched>> apps;
  apps.reserve(watched_.size());
  for (const auto& [host, app] : watched_) apps.push_back(app);
  return apps;
}

void AppMonitor::watch(const Instance& instance) {
  if (find(instance.host)) return;
  auto app = std::make_shared<Watched>(instance.host, load_history(instance));
  const Lock lock(mutex_);
  watched_.try_emplace(instance.host, std::move(app));
}

void AppMonitor::unwatch(const HostName& host) {
  if (const std::shared_ptr<Watched> app = find(host)) {
    const Lock starting(app->starting);
    const Lock lock(mutex_);
    app->is_watched = false;
    routes_.set_starting(host, false);
    watched_.erase(host);
    unwatched_.push_back(app);
    waker_.wake();
  } else if (paging_.has_any_for(host)) {
    for (const char* rule : {app_unhealthy_rule, app_crashing_rule})
      paging_.raise({host, "", {.rule = rule, .ended = true}});
  }
}

void AppMonitor::report(const HostName& host, const std::optional<ServedHost>& served, bool is_refused,
                        const std::string& timer_problem) {
  if (!served) unwatch(host);
  const std::shared_ptr<Watched> app = find(host);
  const Lock lock(mutex_);
  if (!app || !served) return heartbeat_.set_served(host, served);
  app->reported = *served;
  app->is_refused = is_refused;
  app->timer_problem = timer_problem;
  publish(*app);
  if (!app->health.is_judged()) waker_.wake();
}

void AppMonitor::publish(Watched& app) {
  if (!app.is_watched) return;
  const AppHealth& health = app.health;
  ServedHost served = app.reported;
  served.running = app.reported.running && health.is_running() && health.is_judged();
  // `instance start` waits for the revision, and then reports the outcome of the first health check.
  if (!health.is_judged()) served.revision = app.published.revision;
  if (const std::string problem = health.problem(); health.healthy_since() || served.problem.empty())
    served.problem = problem;
  if (served.problem.empty()) served.problem = app.timer_problem;
  served.soaking = health.is_soaking();
  served.restarts = health.history().restarts;
  served.last_exit = health.history().last_exit;
  served.last_exit_at = health.history().last_exit_at;
  app.published = served;
  heartbeat_.set_served(app.host, served);
}

Result<bool> AppMonitor::refresh(Task& task, const Instance& instance) {
  const std::shared_ptr<Watched> app = find(instance.host);
  return app ? refresh(task, *app, instance) : TRY(task.call(hooks::runtime_status, {instance})).running;
}

Result<bool> AppMonitor::refresh(Task& task, Watched& app, const Instance& instance) {
  Lock lock(mutex_);
  const int64_t epoch = app.health.epoch();
  const bool was_running = app.health.is_running();
  app.health.configure(instance);
  lock.unlock();
  const RunState state = TRY(task.call(hooks::runtime_status, {instance}));
  const Time now = state.running == was_running ? Time::now() : task.now();
  lock.lock();
  // Another thread has seen a start or an exit meanwhile.
  if (app.health.epoch() != epoch) return state.running;
  if (state.running) {
    app.health.note_running(state.pid, now);
  } else if (state.fenced) {
    app.health.note_stopped();
  } else {
    app.health.note_exit(app.ending_cause.empty() ? state.last_exit : app.ending_cause, now);
  }
  if (app.health.epoch() == epoch) return state.running;
  app.ending_cause.clear();
  app.is_refused = false;
  app.supervisor_deadline = Deadline(app.health.time_to_start() + supervisor_timeout);
  app.attempts.reset();
  publish(app);
  if (was_running) prompt_supervisor(app.host);
  if (state.running) waker_.wake();
  return state.running;
}

Duration AppMonitor::time_to_start(const HostName& host) const {
  const std::shared_ptr<Watched> app = find(host);
  const Lock lock(mutex_);
  return app ? app->health.time_to_start() : 0ms;
}

std::optional<Time> AppMonitor::healthy_since(const HostName& host) const {
  const std::shared_ptr<Watched> app = find(host);
  const Lock lock(mutex_);
  return app ? app->health.healthy_since() : std::nullopt;
}

Status AppMonitor::launch(Task& task, const Instance& instance) {
  const std::shared_ptr<Watched> app = find(instance.host);
  return app ? launch(task, *app, instance) : Status();
}

Status AppMonitor::launch(Task& task, Watched& app, const Instance& instance) {
  const Lock starting(app.starting);
  Lock lock(mutex_);
  if (!app.is_watched || app.health.is_running()) return {};
  lock.unlock();
  routes_.set_starting(app.host, true);
  const RunState state = TRY(start_app(task, instance));
  task.log(Level::info, text("{}: started as process {}{}", app.host, state.pid,
                             instance.port != 0 ? text(" on port {}", instance.port) : ""));
  lock.lock();
  app.health.note_start();
  app.health.note_running(state.pid, Time::now());
  app.reported.problem.clear();
  return {};
}

Status AppMonitor::await_health(Task& task, const Instance& instance) {
  const std::shared_ptr<Watched> app = find(instance.host);
  return app && !healthy_since(instance.host) ? probe(task, *app, instance) : Status();
}

// Runs one health check, records its result, and returns it.
Status AppMonitor::probe(Task& task, Watched& app, const Instance& instance) {
  Lock lock(mutex_);
  const int64_t epoch = app.health.epoch();
  ProbeRequest request{.patience = app.health.is_judged() ? 0ms : instance.app.health.timeout,
                       .health_only = app.health.healthy_since().has_value()};
  lock.unlock();
  if (!request.health_only) {
    if (const auto marker = load_document<Marker>(instance.marker_file).value_or(std::nullopt))
      request.databases = marker->awaited_databases;
  }
  Status healthy = with_health_program(task, instance).and_then([&](Instance probed) {
    request.instance = std::move(probed);
    return task.call_if_wired(hooks::runtime_probe, request);
  });
  TRY(task.check_not_cancelled());
  if (!healthy) static_cast<void>(refresh(task, app, instance));
  const Time now = request.health_only ? Time() : task.now();
  lock.lock();
  if (app.health.epoch() != epoch || !app.health.is_running()) return healthy;
  // A hung app that is being stopped may pass a check as it ends, by emptying its port's queue.
  if (healthy && !app.ending_cause.empty()) return healthy;
  app.health.note_check(healthy, now);
  routes_.set_starting(app.host, false);
  publish(app);
  // The supervisor fires the timers of an app that has become healthy, and pages for one that uses other
  // data.
  if (request.health_only ? failed_with(healthy, Code::invalid) : healthy.has_value())
    prompt_supervisor(app.host);
  return healthy;
}

// The work of `Watched::checker`. It also saves the restart history if that has changed.
Status AppMonitor::check(Task& task, Watched& app, const Row& /*row*/, const Instance& instance) {
  Status healthy = probe(task, app, instance);
  Lock lock(mutex_);
  const RestartHistory history = app.health.history();
  lock.unlock();
  if (app.saved_restarts.exchange(history.restarts) != history.restarts)
    static_cast<void>(write_json_even_if_full(history_file(instance), to_json(encode(history))));
  return healthy;
}

// Whether the app is down and the monitor may now restart it in place of the supervisor.
bool AppMonitor::may_step_in(const Watched& app) const {
  if (app.health.is_running() || app.is_refused || !app.supervisor_deadline.passed() ||
      app.health.time_to_start() > 0ms)
    return false;
  const auto permitted = permitted_.find(app.host);
  return permitted != permitted_.end() ? !permitted->second.empty()
                                       : app.health.has_run() || !has_store_answered_;
}

bool AppMonitor::needs_attention(const Watched& app) const {
  return may_step_in(app) || (app.health.is_running() && app.health.needs_restart());
}

// The work of `Watched::restarter`: everything that may take long, except health checks.
Status AppMonitor::restart_if_needed(Task& task, Watched& app, const Row& row, const Instance& instance) {
  const bool is_running = TRY(refresh(task, app, instance));
  if (const Lock lock(mutex_); !needs_attention(app)) return {};
  return is_running ? end_unhealthy_run(task, app, instance) : restart(task, app, row, instance);
}

// This needs no host lock. Whoever moves or retires an instance fences it before the stop, and the supervisor
// calls unwatch() before any other stop.
Status AppMonitor::restart(Task& task, Watched& app, const Row& row, const Instance& instance) {
  Lock lock(mutex_);
  app.supervisor_deadline = Deadline(app.attempts.next());
  const auto found = permitted_.find(app.host);
  const auto permitted = found != permitted_.end() ? std::optional(found->second) : std::nullopt;
  lock.unlock();
  // A refusal is not reported here, because the supervisor reports it.
  const Result<Marker> marker = check_local_start(task.wiring().config(), row, instance);
  if (!marker || !instance.app.is_known() ||
      (permitted && *permitted != placement_of(marker->incarnation, marker->generation)))
    return {};
  TRY(launch(task, app, TRY(with_last_program(task, instance))));
  lock.lock();
  app.reported.running = true;
  publish(app);
  waker_.wake();
  return {};
}

Status AppMonitor::end_unhealthy_run(Task& task, Watched& app, const Instance& instance) {
  const Lock starting(app.starting);
  Lock lock(mutex_);
  if (!app.is_watched || !app.health.needs_restart()) return {};
  app.ending_cause = "stopped by rehome, as it was not healthy";
  const std::string problem = app.health.problem();
  lock.unlock();
  task.log(Level::warning, text("{}: restarting the app: {}", app.host, problem));
  TRY(task.call(hooks::runtime_stop, {instance}));
  TRY(refresh(task, app, instance));
  return {};
}

void AppMonitor::start_worker(Worker& worker, Watched& app, Work work) {
  if (worker.is_busy()) return;
  worker.thread = {};
  worker.is_done = false;
  worker.thread = std::jthread([this, &worker, &app, work](const std::stop_token& stop) {
    ScopedTask scoped(wiring_, stop);
    Task& task = scoped.task();
    const Status done = task.call(hooks::registry_row, {app.host}).and_then([&](const MaybeRow& found) {
      const std::optional<Row>& row = found.row;
      if (!row || !row->hold.empty()) return Status();
      return (this->*work)(task, app, *row, locate_instance(task.wiring().config(), app.host, row->app, row));
    });
    if (!done && !stop.stop_requested()) task.log(Level::warning, text("{}: {}", app.host, done.error()));
    worker.is_done = true;
  });
}

void AppMonitor::check_if_due(Watched& app) {
  if (const Lock lock(mutex_); !app.health.is_running() || app.health.time_to_check() > 0ms) return;
  start_worker(app.checker, app, &AppMonitor::check);
}

Status AppMonitor::poll(Task& task, Watched& app) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {app.host})).row;
  if (!row || !row->hold.empty()) return {};
  const Instance instance = locate_instance(task.wiring().config(), app.host, row->app, row);
  app.grace = instance.app.health.grace;
  // A service's status may come from a command, and one that hangs must hold up no other app.
  const bool is_slow = is_service(task.wiring(), row->app);
  if (!is_slow) TRY(refresh(task, app, instance));
  const bool has_timer_due = row->next_due && *row->next_due <= task.now();

  Lock lock(mutex_);
  if (has_timer_due && app.health.healthy_since()) prompt_supervisor(app.host);
  if (app.published.soaking || !app.published.problem.empty()) publish(app);
  const bool is_running = app.health.is_running();
  const bool needs_restarter = is_slow || needs_attention(app);
  lock.unlock();
  if (!is_running) app.checker.thread.request_stop();
  if (needs_restarter) start_worker(app.restarter, app, &AppMonitor::restart_if_needed);
  return {};
}

// Raises or resolves the pages about an unhealthy or crashing app. Only one of the two incidents is open at a
// time, and it stays open until the app is healthy again.
void AppMonitor::page(const Task& task, Watched& app) {
  Lock lock(mutex_);
  const std::string problem = app.is_watched ? app.published.problem : "";
  const bool is_well =
      !app.is_watched || (problem.empty() && !app.published.soaking && app.published.running);
  const bool is_crashing = app.health.is_crashing();
  lock.unlock();
  if (is_well) {
    app.unhealthy_for.reset();
    app.paged_rule.clear();
    if (!std::exchange(app.may_have_pages, false)) return;
    for (const char* rule : {app_unhealthy_rule, app_crashing_rule})
      paging_.raise({app.host, "", {.rule = rule, .ended = true}});
    return;
  }
  if (problem.empty() || !app.paged_rule.empty()) return;
  if (!app.unhealthy_for) app.unhealthy_for.emplace();
  if (!is_crashing && (app.unhealthy_for->elapsed() < app.grace ||
                       paging_.hosts_with_open(start_check_rule).contains(app.host)))
    return;
  app.paged_rule = is_crashing ? app_crashing_rule : app_unhealthy_rule;
  app.may_have_pages = true;
  paging_.raise_local({app.host,
                       "",
                       {.rule = app.paged_rule,
                        .subject = text("on box {}, {}", task.wiring().config().box.name, problem),
                        .command = text("rehome instance show {}", app.host)}});
}

void AppMonitor::run(const std::stop_token& stop) {
  for (Deadline next_poll; !stop.stop_requested(); waker_.sleep(stop, next_poll.left())) {
    ScopedTask scoped(wiring_, stop);
    Task& task = scoped.task();
    Lock lock(mutex_);
    std::vector<std::shared_ptr<Watched>> ending = std::exchange(unwatched_, {});
    lock.unlock();
    for (const auto& app : ending) {
      app->checker.thread.request_stop();
      app->restarter.thread.request_stop();
      page(task, *app);
    }
    std::erase_if(ending,
                  [](const auto& app) { return !app->checker.is_busy() && !app->restarter.is_busy(); });
    lock.lock();
    unwatched_.insert(unwatched_.end(), ending.begin(), ending.end());
    lock.unlock();

    const bool is_poll_due = next_poll.passed();
    if (is_poll_due) next_poll = Deadline(poll_interval);
    for (const auto& app : all_watched()) {
      if (const Status seen = is_poll_due ? poll(task, *app) : Status(); !seen && !stop.stop_requested())
        task.log(Level::warning, text("{}: {}", app->host, seen.error()));
      check_if_due(*app);
      if (is_poll_due) page(task, *app);
    }
  }
}

}  // namespace rehome
