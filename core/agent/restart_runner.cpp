#include "core/agent/restart_runner.h"

#include "core/agent/app_checks.h"
#include "core/notify/rules.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/internal/box/port_offer.h"
#include "sdk/internal/box/start_check.h"

namespace rehome {
namespace {

// Returns the published build that last ran here, or an empty string.
std::string build_of(Task& task, const Instance& instance) {
  return instance.app.builds ? task.call(hooks::builds_last_ran, instance).value_or(Program()).build : "";
}

}  // namespace

// An app that could not be started again is not stopped.
Status RestartRunner::check_could_start(Task& task, const Record& record, const Instance& instance) const {
  if (record.move) return failure(Code::conflict, "it has begun to move");
  if (record.wish != Wish::running) return failure(Code::conflict, "it has been stopped");
  TRY(require_runnable(instance));
  TRY(matching_marker(instance, record.incarnation, record.generation));
  if (const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row)
    TRY(check_data_in_one_place(task.wiring().config(), *row));
  if (is_provided_for(task, instance.app, hooks::runtime_environment))
    TRY(task.call(hooks::runtime_environment, {instance}));
  return {};
}

Status RestartRunner::begin(const Task& turn, const Record& record, const Instance& instance) {
  Task task(turn.wiring());
  ended_ = record.restart;
  ended_->outcome = RestartOutcome::done;
  is_unwritten_ = true;
  if (const Status could = check_could_start(task, record, instance); !could) {
    fail(could.error().reason + "; nothing was changed");
    return {};
  }
  services_.routes.set_restarting(host_, true);
  if (!record.restart->version.empty()) return upgrade(task, record, instance);
  if (const Status stopped = stop(task, record, instance); !stopped) fail(stopped.error().reason);
  return {};
}

void RestartRunner::conclude(const Record& record, const Status& outcome, const std::string& remark) {
  ended_ = record.restart.value();
  ended_->outcome = outcome ? RestartOutcome::done : RestartOutcome::failed;
  ended_->reason = outcome ? remark : outcome.error().reason;
  is_unwritten_ = true;
}

Status RestartRunner::stop(Task& task, const Record& record, const Instance& instance) {
  const MoveMoment moment = moment_of_restart(record, instance);
  last_build_ = build_of(task, instance);
  pause_.emplace();
  Status stopped = task.call_if_wired(hooks::route_pause, moment);
  if (stopped) {
    offer_port(task, moment, false);
    services_.monitor.unwatch(host_);
    stopped = task.call(hooks::runtime_stop, {instance}).map([](const Nothing&) {});
    offer_port(task, moment, true);
  }
  await_start(instance, moment);
  return stopped;
}

Status RestartRunner::settle_upgrade(const Task& turn, const Instance& instance) {
  Task task(turn.wiring());
  services_.routes.set_restarting(host_, true);
  return upgrade(task, std::nullopt, instance);
}

Status RestartRunner::upgrade(Task& task, const std::optional<Record>& record, const Instance& instance) {
  const Result<UpgradeResult> result = task.call(hooks::builds_upgrade, {record, instance});
  // The monitor leaves a held row alone. It must not count the end of the old run as a crash.
  if (!result || result->is_stopped || result->restart.pause_ms) services_.monitor.unwatch(host_);
  const std::optional<Row> row = task.call(hooks::registry_row, {host_}).value_or(MaybeRow()).row;
  const bool is_held = row && !row->hold.empty();
  const auto page = [&](const std::string& subject) {
    services_.paging.raise_local({host_,
                                  "",
                                  {.rule = upgrade_failed_rule,
                                   .subject = text("on box {}, {}", services_.box.name, subject),
                                   .command = text("rehome logs {}", host_)}});
  };
  if (!result && is_held) {
    is_unwritten_ = false;
    page("the app is down, as its upgrade cannot be ended: " + result.error().reason);
    return Failure(result.error());
  }
  if (result) ended_ = result->restart;
  is_unwritten_ = ended_.has_value();
  if (!result) fail(result.error().reason);
  if (result && result->needs_person)
    page(text("the upgrade to {} has failed: {}", ended_->version, ended_->reason));
  if (result && result->is_stopped) {
    Record placed{.host = host_, .app = instance.app.name, .holder = services_.box.name, .restart = ended_};
    placed.generation =
        load_document<Marker>(instance.marker_file).value_or(std::nullopt).value_or(Marker()).generation;
    await_start(instance, moment_of_restart(placed, instance));
    return {};
  }
  services_.monitor.watch(instance);
  services_.routes.set_restarting(host_, false);
  return {};
}

// From here on the router holds requests because the app is starting. The monitor ends that with the first
// health check, and starts the app itself if the supervisor is kept waiting by the store.
void RestartRunner::await_start(const Instance& instance, const MoveMoment& moment) {
  stopped_ = moment;
  services_.routes.set_starting(host_, true);
  services_.routes.set_restarting(host_, false);
  services_.monitor.watch(instance);
}

void RestartRunner::fail(const std::string& reason) {
  if (!ended_) return;
  ended_->reason = ended_->outcome == RestartOutcome::done ? reason : text("{}; {}", ended_->reason, reason);
  ended_->outcome = RestartOutcome::failed;
}

Status RestartRunner::resume(Task& task, const Status& supervised) {
  // The start may have given the instance another port.
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  const Instance instance = locate_instance(task.wiring().config(), host_, stopped_->app, row);
  stopped_->port = instance.port;
  if (std::optional<Stopwatch> pause = std::exchange(pause_, std::nullopt); pause || is_unwritten_) {
    const bool is_running = services_.monitor.refresh(task, instance).value_or(false);
    const Status healthy = is_running ? services_.monitor.await_health(task, instance) : supervised;
    if (!healthy || !is_running)
      fail("the app has not come back: " + (healthy ? "it has exited" : healthy.error().reason));
    if (pause && ended_->outcome == RestartOutcome::done) ended_->pause_ms = pause->elapsed().count();
    if (const std::string build = pause ? build_of(task, instance) : last_build_; build != last_build_) {
      ended_->reason += text("{}this start has changed its build from {} to {}",
                             ended_->reason.empty() ? "" : "; ", last_build_, build);
    }
  }
  services_.routes.set_starting(host_, false);
  TRY(task.call_if_wired(hooks::route_resume, *stopped_));
  stopped_.reset();
  return {};
}

Status RestartRunner::write_outcome(Task& task) {
  const auto with_outcome = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    Record record = TRY(existing(present, host_));
    if (!record.is_restarting() || record.restart->id != ended_->id) return std::nullopt;
    record.restart = ended_;
    return record;
  };
  const Refusable<Record> written = change_record(task, host_, with_outcome);
  if (!written && written.error().code != RefusalCode::no_instance)
    return waiting(Code::unavailable, "the outcome of the restart cannot be written: {}",
                   written.error().error);
  is_unwritten_ = false;
  if (ended_->outcome != RestartOutcome::failed)
    services_.paging.raise({host_, "", {.rule = upgrade_failed_rule, .ended = true}});
  const std::string plain = ended_->order ? text("order to {}", *ended_->order) : "restart";
  task.log(ended_->outcome == RestartOutcome::done ? Level::info : Level::warning,
           text("{}: {} {}{}", host_, ended_->version.empty() ? plain : "upgrade to " + ended_->version,
                ended_->outcome, ended_->reason.empty() ? "" : ": " + ended_->reason));
  return {};
}

Status RestartRunner::finish(const Task& turn, const Status& supervised) {
  if (!stopped_ && !is_unwritten_) return {};
  Task task(turn.wiring());
  if (stopped_) TRY(resume(task, supervised));
  return is_unwritten_ ? write_outcome(task) : Status();
}

}  // namespace rehome
