#include "core/agent/live_cut.h"

#include <thread>

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// However short `outage` is set, a store gets this long to answer.
constexpr Duration least_store_patience = 2s;
// After handing over, the source waits this long at most before it uses the store again.
constexpr Duration longest_hand_over_wait = 500ms;
// A landing that takes less than this publishes no pulse, and the source does not look for one.
constexpr Duration quick_landing = 1s;

// Returns the box that has the next step of a live move whose app is stopped.
Side live_pause(const Record& record) {
  return record.move && record.move->mode == Mode::live ? properties(record.state()).pause : Side::neither;
}

// Whether the box is a live move's source, and may have the app stopped for a cut that can still go back.
bool may_keep_app_waiting(const Record& record, const BoxName& box) {
  if (!record.move || record.move->source != box || record.move->is_lost(box)) return false;
  const bool is_reverting = record.move->mode == Mode::live && record.state() == State::reverting;
  return live_pause(record) != Side::neither || is_reverting || has_just_given_up_cut(record);
}

// Waits until the target's report is about a state after `preparing`. Returns false if `longest` passes
// first.
Result<bool> await_watching_target(Context& context, const Record& record, Duration longest) {
  const Move& move = record.move.value();
  const ObjectAddress address = keys::report(record.host, move.id.str(), name_of(Part::target), move.target);
  for (const Deadline patience(longest);;) {
    const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
    if (!stored || !properties(TRY(from_document<Report>(stored->bytes, address.key)).state).is_before_stop())
      return true;
    if (patience.passed()) return false;
    TRY(context.call(hooks::store_wait, {address.store, address.key, stored->version, patience.left()}));
  }
}

}  // namespace

bool is_in_pause(const Record& record, const BoxName& box) {
  return (live_pause(record) == Side::source && record.move->source == box) ||
         (live_pause(record) == Side::target && record.move->target == box);
}

bool awaits_cut(const Record& record, const BoxName& box) {
  return live_pause(record) == Side::source && record.move->target == box;
}

LiveCut::LiveCut(AgentServices& services, InstanceSupervisor& supervisor, RecordCursor& cursor,
                 Reporter& reporter, RoleCaller& caller, TransitionDriver& driver,
                 std::optional<FileLock>& host_lock)
    : services_(services),
      box_(services.box.name),
      supervisor_(supervisor),
      cursor_(cursor),
      reporter_(reporter),
      caller_(caller),
      driver_(driver),
      host_lock_(host_lock) {}

// The sequence. The step numbers are those of the table in live_cut.h.

bool LiveCut::has_next_step(const Record& record) {
  return record.state() == State::preparing || live_pause(record) != Side::neither;
}

Result<bool> LiveCut::advance(Task& task, Actor actor, const std::optional<Proposal>& proposal) {
  const std::optional<Transition> step =
      proposal ? TRY(driver_.check_proposal(task, actor, *proposal)) : TRY(pass_gate(task, actor));
  if (step) TRY(take(task, *step));
  return step.has_value();
}

// After a postponed cut, the app serves for a while before the next one may begin. In the pause, the gates go
// by this box's own findings, so that nothing has to be read from the store.
Result<std::optional<Transition>> LiveCut::pass_gate(Task& task, Actor actor) {
  const Record& record = cursor_.record().value();
  if (!automatic_step(*record.move, actor) ||
      postponement_clock_.backoff_before_cut(record, deadlines_of(task)) > 0ms)
    return std::nullopt;
  if (!is_in_pause(record, box_)) return driver_.pass_gate(task, actor);
  return driver_.pass_gate(Evidence{record, task.now(), services_.box.silent_after, reporter_.newest()},
                           actor);
}

Status LiveCut::take(Task& task, const Transition& step) {
  switch (step.step) {
    case Step::cut:  // 1: both boxes are ready.
      return begin(task, step);
    case Step::seal:    // 3: the source role has proven the stop.
    case Step::sealed:  // 4: the sealer role has written the seal.
      return take_in_memory(task, step);
    case Step::flip:  // 5
      return hand_over(task, step);
    case Step::landed:  // 6: the landing role has put the data in place.
      return take_in_memory(task, step);
    case Step::probe:  // 7
      return let_app_start(task, step);
    // These are not part of the pause. There is no default, so that a new step has to be placed.
    case Step::start:
    case Step::relocate:
    case Step::open:
    case Step::finish:
    case Step::abort:
    case Step::stuck:
    case Step::recovered:
    case Step::retry:
    case Step::target_lost:
    case Step::source_lost:
    case Step::accept_difference:
    case Step::serve_sealed:
      break;
  }
  return driver_.take(task, step);
}

// Step 1. The app still serves throughout. Without the wait, the target would spend the start of the pause on
// learning that there is a cut. The wait only saves time and no guarantee rests on it, so an error ends it.
Status LiveCut::begin(Task& task, const Transition& step) {
  const Record before = cursor_.record().value();
  TRY(driver_.take_unannounced(task, step));
  const Deadline record_is_writable(services_.heartbeat.write_interval());
  TRY(reporter_.flush(task));
  if (cursor_.record()->state() != State::stopping) return {};

  const Duration patience = std::min(deadlines_of(task).stall, Deadlines().stall);
  const bool is_watched = await_watching_target(task, before, patience).value_or(true);
  // Where the store limits writes to one key, the record's next write would otherwise wait in the pause.
  if (!record_is_writable.passed()) std::this_thread::sleep_for(record_is_writable.left());
  // If the move has been aborted meanwhile, the app should not be stopped.
  TRY(cursor_.read(task));
  if (is_watched || cursor_.record().value().state() != State::stopping) return {};
  return give_up(task, text("box {} gave no sign of life when the cut was to begin", before.move->target),
                 /*is_safe_to_postpone=*/true);
}

// Step 2. The report is the one that begin() waits for. Waiting on the record itself saves the round trips
// that the agent's main loop would need to notice the change.
Result<bool> LiveCut::await_hand_over(Task& task, const Record& record, Duration longest) {
  std::optional<Report> report = TRY(reporter_.stored(task, Part::target));
  if (report && std::exchange(report->state, record.state()) == State::preparing) {
    reporter_.add(*report);
    TRY(reporter_.flush(task));
  }
  return cursor_.await_change(task, std::min(longest, driver_.time_left(task)));
}

// Steps 3, 4 and 6. Nothing that another box does depends on `sealing`, `sealed` or `landed`, so each is
// written together with the step that follows it.
Status LiveCut::take_in_memory(Task& task, const Transition& step) {
  TRY(cursor_.take(step));
  const std::optional<Transition> following = TRY(pass_gate(task, step.actor));
  return following ? take(task, *following) : Status();
}

// Between steps 3 and 4, the source role would only prove the stop again.
bool LiveCut::skips(Part part) const { return cursor_.has_unwritten_steps() && part == Part::source; }

// Step 5. The source publishes its reports only once the target has committed or gone back, to keep those
// writes out of the pause. This wait too only saves time, and an error ends it.
Status LiveCut::hand_over(Task& task, const Transition& step) {
  TRY(driver_.take_unannounced(task, step));
  const Deadline patience(longest_hand_over_wait);
  const auto is_targets_turn = [&] {
    const StateProperties& state = properties(cursor_.record() ? cursor_.record()->state() : State::none);
    return state.target_holds() && !state.is_committed();
  };
  while (is_targets_turn() && cursor_.await_change(task, patience.left()).value_or(false)) {
  }
  return reporter_.flush(task);
}

// Step 7. The pause lasts until the app has started, so the reports wait for the landing role's next pass.
Status LiveCut::let_app_start(Task& task, const Transition& step) {
  return driver_.take_unannounced(task, step);
}

// Deadlines.

// Whether this box is the source, and has nothing to do but wait for the target's steps.
bool LiveCut::awaits_landing(const Record& record) const {
  return properties(record.state()).pause == Side::target && record.move->source == box_;
}

bool LiveCut::can_stall(const Record& record) const {
  if (!record.move || !aborts_automatically(*record.move)) return false;
  return is_in_pause(record, box_) || awaits_landing(record);
}

// The stall timer starts when a step of the loop finds the same position as the step before, so the time of a
// role's first pass in a state counts as work. A source that awaits the landing has no work, and starts the
// timer at once.
void LiveCut::follow(const Task& task, const Record& record) {
  store_deadline_.set_silence_limit(
      may_keep_app_waiting(record, box_)
          ? std::optional(std::max(deadlines_of(task).outage, least_store_patience))
          : std::nullopt);
  const Position now{record.move ? std::optional(record.move->id) : std::nullopt, record.state(),
                     cuts_given_up(record)};
  if (now != position_) {
    has_only_stopped_ =
        now.move == position_.move && position_.state == State::preparing && now.state == State::stopping;
    position_ = now;
    stalled_for_.reset();
    if (!awaits_landing(record)) return;
  }
  if (stalled_for_ || !can_stall(record)) return;
  stalled_for_.emplace();
  earlier_silence_ = store_deadline_.longest_silence();
}

// While the target lands, each pulse of its ProgressPublisher counts as progress.
bool LiveCut::has_stalled(Task& task, const Record& record) {
  if (!stalled_for_ || !can_stall(record)) return false;
  if (awaits_landing(record) &&
      stalled_for_->elapsed() >= std::min(quick_landing, deadlines_of(task).stall)) {
    const std::optional<StoredBytes> pulse =
        get_bytes(task, keys::progress(record.host, record.move->id.str(), record.move->target))
            .value_or(std::nullopt);
    const bool is_of_landing =
        pulse &&
        properties(from_document<Progress>(pulse->bytes, "").value_or(Progress()).state).is_past_cut();
    if (is_of_landing && std::exchange(last_pulse_, pulse->version) != pulse->version) {
      stalled_for_.emplace();
      earlier_silence_ = 0ms;
    }
  }
  return time_to_stall(task) == 0ms;
}

Duration LiveCut::time_to_stall(const Task& task) const {
  if (!stalled_for_) return Task::no_deadline;
  return std::max(0ms, deadlines_of(task).stall - stalled_for_->elapsed() - earlier_silence_);
}

Duration LiveCut::time_to_outage() const {
  return outage_ && !outage_->passed() ? outage_->left() : Task::no_deadline;
}

bool LiveCut::has_silent_store(const Task& task, const Record& record) const {
  return is_in_pause(record, box_) && store_deadline_.longest_silence() >= deadlines_of(task).stall;
}

// Giving up.

Result<bool> LiveCut::give_up_if_stalled(Task& task, const Record& record) {
  if (!has_stalled(task, record)) return false;
  const std::string stalled =
      text("the cut made no progress for {} in state {}, which moves.deadlines.stall allows",
           format_duration(deadlines_of(task).stall), record.state());
  std::string cause = driver_.cause_of_waiting(task);
  if (cause.empty() && record.holder != box_) cause = text(", as box {} gave no sign of life", record.holder);
  TRY(give_up(task, stalled + cause, has_only_stopped_ && record.state() == State::stopping));
  return true;
}

// Takes the move back to `preparing`, or aborts it if that is unsafe or has been done too often.
Status LiveCut::give_up(Task& task, const std::string& reason, bool is_safe_to_postpone) {
  if (!is_safe_to_postpone || cuts_given_up(cursor_.record().value()) >= max_cuts_given_up)
    return driver_.abort(task, reason);
  task.log(Level::warning,
           text("{}: the cut is put off, and the app serves here: {}", cursor_.record()->host, reason));
  TRY(cursor_.take(driver_.make_transition(task, Step::start, Actor::source)));
  return driver_.write(task);
}

// An agent that restarts does this once more, which is harmless.
Status LiveCut::serve_after_postponement(Task& task, const Record& record) {
  if (!has_just_given_up_cut(record) || record.move->source != box_) return {};
  if (served_again_at_ < record.history.back().revision) {
    TRY(lock_host(record.host));
    TRY(serve_again(task, TRY(caller_.request_for(task, record))));
    host_lock_.reset();
  }
  served_again_at_ = record.revision;
  // Nobody waits for the rounds that are sent while the app serves, so they have no store deadline.
  store_deadline_.set_silence_limit(std::nullopt);
  return {};
}

// Without a seal, no other box can ever start the app in this move. So a source that has not tried to write
// one, and journals that it never will, may serve again without asking the store.
Status LiveCut::serve_without_store(Task& task) {
  const std::optional<Record>& seen = cursor_.record();
  if (!seen || !may_keep_app_waiting(*seen, box_) || served_again_at_ == seen->revision) return {};
  if (!outage_) outage_.emplace(deadlines_of(task).outage - store_deadline_.longest_silence());
  if (!outage_->passed() || served_without_store_) return {};
  TRY(lock_host(seen->host));
  RoleRequest request = TRY(caller_.request_for(task, *seen));
  request.cut_off = true;
  const std::optional<Findings> sealer = TRY(caller_.ask(task, hooks::sealer, request)).findings;
  if (!sealer || sealer->phase != Phase::reverted) return {};
  task.log(Level::warning,
           text("{}: the store is out of reach, so the cut is given up and the app serves here", seen->host));
  // The supervisor must not wait for the control store either.
  store_deadline_.give_up("");
  TRY(serve_again(task, request));
  served_without_store_ = true;
  resumed_without_store_ = supervisor_.healthy_since();
  // The last record that was read says that the app may not run, and no newer one can be read.
  services_.monitor.forget_record(seen->host);
  return {};
}

void LiveCut::end_outage() {
  outage_.reset();
  served_without_store_ = false;
}

Status LiveCut::lock_host(const HostName& host) {
  if (!host_lock_) host_lock_.emplace(TRY(services_.disk.lock_host(host)));
  return {};
}

// The source role's first call lets the app run, the supervisor starts it, and the second call routes
// requests to it.
Status LiveCut::serve_again(Task& task, RoleRequest request) {
  request.cut_off = true;
  TRY(caller_.ask(task, hooks::source, request));
  supervisor_.turn(task, InstanceSupervisor::Extent::start_only);
  TRY(caller_.ask(task, hooks::source, request));
  return {};
}

}  // namespace rehome
