#include "core/tools/contracts/move_driver.h"

#include <csignal>

#include "core/tools/contracts/awkward_tree.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome::contracts {
namespace {

using sandbox::FleetBox;
using sandbox::sample_host;
using sandbox::ScratchFleet;

constexpr Duration look_interval = 20ms;
constexpr Duration write_interval = 10ms;
constexpr size_t writes_to_await = 3;
constexpr const char* awkward_folder = "awkward";

}  // namespace

Status MoveDriver::set_up() {
  trial_.begin("the start of two scratch boxes");
  TRY(fleet_.start());
  trial_.begin("the creation of an instance");
  TRY(create_instance());
  writer_.emplace(fleet_.boxes(), write_interval, trial_.plan.limit);
  TRY(await_writes_on(holder()));
  TRY(follow([](const View& view) { return view.serving == Serving::running; }));
  const std::string host = sample_host().str();
  TRY(fleet_.run(holder(), {"timer", "add", host, "daily", "--every", "1d", "--post", "/entries/timer"}));
  TRY(fleet_.run(holder(), {"instance", "replicate", host, "--every", "1d"}));
  carried_state_ = TRY(carried_state());
  return {};
}

// A setting takes effect at the app's next start, so the instance is created stopped.
Status MoveDriver::create_instance() {
  const Path seed = trial_.plan.root / "seed";
  const Path env_file = trial_.plan.root / "env";
  const std::string host = sample_host().str();
  TRY(make_awkward_tree(seed / awkward_folder, size_t{64} << 10U));
  TRY(write_durably(env_file, "SAMPLE_GREETING=hello\n"));
  TRY(fleet_.run(holder(), {"instance", "create", host, "--app", sandbox::sample_app, "--from", seed,
                            "--env-file", env_file, "--stopped"}));
  TRY(fleet_.run(holder(), {"setting", "set", host, "SAMPLE_COLOUR=green"}));
  return fleet_.run(holder(), {"instance", "start", host, "--no-wait"});
}

// The last move may still be clearing up, and the boxes may not have proven their store yet.
Status MoveDriver::start(Mode mode) {
  for (const Deadline deadline(trial_.plan.limit);; api_.await_change(look_interval)) {
    TRY(revive_agents());
    const Refusable<View> started = api_.start(sample_host(), mode, {.box = other().name});
    if (started) return {};
    if (deadline.passed() || started.error().code == RefusalCode::not_armed)
      return failure(Code::other, "the move was refused: {}", started.error().error);
  }
}

Status MoveDriver::abort() {
  const Refusable<View> aborted = api_.give(sample_host(), Verb::abort);
  return aborted ? Status() : failure(Code::other, "the abort was refused: {}", aborted.error().error);
}

Status MoveDriver::revive_agents() {
  for (FleetBox& box : fleet_.boxes()) {
    const std::optional<int> status = ScratchFleet::reap_agent(box);
    if (box.agent) continue;
    TRY(require(expects_kills_ && status.value_or(128 + SIGKILL) == 128 + SIGKILL,
                "the agent of {} ended with status {} ({})", box.name, status.value_or(0),
                ScratchFleet::last_log_line(box)));
    TRY(fleet_.spawn_agent(box));
    ++restarts_;
  }
  return {};
}

std::string MoveDriver::describe_stall(const Refusable<View>& view) {
  const std::string limit = format_duration(trial_.plan.limit);
  if (!view) return text("the status could not be read for {} ({})", limit, view.error().error);
  if (view->state == State::none) {
    return text("the app took no writes on {} for {} (it is {}; {})", view->holder, limit, view->serving,
                view->problem.empty() ? ScratchFleet::last_log_line(holder()) : view->problem);
  }
  return text("the move stayed in the state {} for {} ({})", view->state, limit,
              view->waiting.empty() ? "it waits for nothing" : view->waiting);
}

Result<View> MoveDriver::follow(const std::function<bool(const View&)>& is_reached) {
  std::pair progress(State::none, -1);
  for (Deadline deadline;; api_.await_change(look_interval)) {
    TRY(revive_agents());
    const Refusable<View> view = api_.status(sample_host());
    if (view && is_reached(*view)) return *view;
    if (view && view->stuck) return failure(Code::other, "the move got stuck ({})", *view->stuck);
    // Only a planned kill counts as a restart, and there is a limited number of those.
    if (const std::pair now(view ? view->state : progress.first, restarts_); now != progress) {
      progress = now;
      deadline = Deadline(trial_.plan.limit);
      trial_.begin(trial_.step);
    }
    if (deadline.passed()) return failure(Code::other, "{}", describe_stall(view));
    // A verb that is refused is given again, until the deadline.
    if (const auto verb = view && view->waiting.empty() ? verb_to_give(*view) : std::nullopt)
      std::ignore = api_.give(sample_host(), *verb);
  }
}

Status MoveDriver::await_writes_on(const FleetBox& box) {
  const size_t wanted = writer_->taken_by(box) + writes_to_await;
  const bool is_target = &box == &other();
  const View view = TRY(follow([&](const View& now) {
    return writer_->taken_by(box) >= wanted || (is_target && now.state == State::none);
  }));
  if (!is_target || view.state != State::none) return {};
  return failure(Code::other, "the move ended as {} before its soak was over ({})", view.last.value().outcome,
                 view.last->reason);
}

Status MoveDriver::finish(std::initializer_list<MoveOutcome> outcomes) {
  const LastMove last = TRY(follow([](const View& view) { return view.state == State::none; })).last.value();
  TRY(require(std::ranges::count(outcomes, last.outcome) > 0, "the move ended as {}, and not as {} ({})",
              last.outcome, *outcomes.begin(), last.reason));
  if (last.outcome == MoveOutcome::done) holder_ = 1 - holder_;
  TRY(await_writes_on(holder()));
  TRY(follow([](const View& view) { return view.serving == Serving::running; }));
  return check_holder();
}

Result<MoveDriver::CarriedState> MoveDriver::carried_state() {
  BoxHooks box(TRY(ScratchFleet::config_of(holder())));
  const std::optional<Row> row = TRY(ask(box.task(), hooks::registry_row, {sample_host()})).row;
  TRY(require(row.has_value(), "the registry of {} has no row for the instance", holder().name));
  return CarriedState{
      {"timers", to_json(encode(TRY(ask(box.task(), hooks::registry_timers, {sample_host()}))))},
      {"next timer's time", to_json(encode(row->next_due))},
      {"standby setting", to_json(encode(row->replication))},
      {"env file, settings or key",
       sandbox::ask_sample(holder().port, "GET", "/variables", trial_.plan.limit).value_or("")}};
}

Status MoveDriver::check_holder() {
  TRY(require(!sandbox::ask_sample(other().port, "GET", "/", trial_.plan.limit),
              "the app came to run on both boxes"));
  const sandbox::SampleWriter::Audit audit = TRY(writer_->audit(holder()));
  TRY(require(audit.lost_rows == 0, "the database lost {} of {} acknowledged writes", audit.lost_rows,
              audit.acknowledged));
  TRY(require(audit.lost_files == 0, "the files of {} of {} acknowledged writes were lost", audit.lost_files,
              audit.acknowledged));
  const Path dir = sample_instance(TRY(ScratchFleet::config_of(holder()))).dir;
  TRY(require_same_tree(trial_.plan.root / "seed" / awkward_folder, dir / awkward_folder));
  for (const auto& [what, now] : TRY(carried_state()))
    TRY(require(now == carried_state_.at(what), "the instance's {} did not arrive on {}", what,
                holder().name));
  return {};
}

}  // namespace rehome::contracts
