#include "plugins/roles/source/source.h"

#include <algorithm>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/journal.h"
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/role/source_notes.h"
#include "plugins/lib/role/starting.h"
#include "plugins/roles/source/checks.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/port_offer.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/objects.h"

namespace rehome::source {
namespace {

// One pass in a move. The private methods are in the order of the states.
class Source {
 public:
  Source(Call& call, const RoleRequest& request, Journal<Entries> journal)
      : call_(call),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        instance_(request.instance),
        journal_(std::move(journal)),
        is_holder_(move_.source == call.box().name) {}

  Result<RoleAnswer> run_pass() {
    if (!is_holder_) TRY(ignore_foreign_directory(call_, instance_));
    if (request_.cut_off) return give_up_cut();
    switch (properties(move_.state).course) {
      case Course::before_stop:
        return move_.state == State::preparing ? prepare() : RoleAnswer{};
      case Course::forward:
        return stop();
      case Course::committed:
        return move_.state == State::finishing ? finish() : park();
      case Course::back:
        return revert();
    }
    return RoleAnswer{};
  }

 private:
  HoldRequest hold() const { return {record_.host, move_.id.str()}; }
  MoveMoment moment() const { return moment_of(record_, instance_, call_.box().name); }
  RoleAnswer answer(Phase phase) const {
    return {Findings{.phase = phase, .left = journal_->left, .paused_at = journal_->paused_at}};
  }

  Result<bool> has_data() const {
    return TRY(is_present(instance_.marker_file)) || TRY(holds_anything(instance_.dir));
  }

  // For a holder without the data. Another source box may have the data and seal it, but could not carry this
  // box's timers.
  Status check_has_no_timers() const {
    const Result<Timers> found = call_.call(hooks::registry_timers, {record_.host});
    if (failed_with(found, Code::not_found) || TRY(found).timers.empty()) return {};
    return failure(Code::conflict, "box {} has the timers but not the data; bring the data back, or abort",
                   call_.box().name);
  }

  // Finds what would fail the move later, while the app still serves.
  Status check_data(SourceChecks& checks) {
    for (const Check& check : checks.of_data()) TRY(check.run());
    // The data may have grown since the start gate checked this.
    TRY(require_room_on_target(call_, record_, checks.survey().bytes));
    journal_->databases = checks.survey().databases;
    journal_->left = checks.left();
    journal_->used_databases = checks.used_databases();
    return {};
  }

  Status send_facts(SourceChecks& checks) {
    for (const Check& check : checks.of_launch()) TRY(check.run());
    return put_source_facts(call_, record_, checks.facts().value());
  }

  Result<std::optional<Report>> target_report() const {
    return get_object<Report>(
        call_, keys::report(record_.host, move_.id.str(), name_of(Part::target), move_.target));
  }

  // In an offline move, a target that runs rehome 0.1 only reports its build, and leaves the comparison to
  // the source.
  Status check_target_has_same_build(const Findings& target) const {
    if (target.checked || target.build.empty() || move_.allow_upgrade || instance_.app.version.empty())
      return {};
    const std::string here = TRY(call_.call(hooks::runtime_version, {instance_})).build;
    if (target.build == here) return {};
    return failure(
        Code::conflict,
        "the source runs '{}', and box {} would run '{}'; install the same build there, or abort and move "
        "with --allow-upgrade",
        here, move_.target, target.build);
  }

  std::string target_has_not_checked() const {
    return text("box {} has yet to run its checks", move_.target);
  }

  // Returns what an offline move still needs from its target before the stop, or an empty string.
  Result<std::string> await_target(bool has_sent_facts) const {
    if (move_.mode == Mode::live || move_.state != State::stopping) return "";
    const std::optional<Report> report = TRY(target_report());
    // A report about a later state is from a target that has already seen an abort.
    if (!report || report->state != State::stopping) return target_has_not_checked();
    const Findings& target = report->findings;
    if (!target.reason.empty()) return text("it waits for box {}: {}", move_.target, target.reason);
    TRY(check_target_has_same_build(target));
    return has_sent_facts && target.checked == false ? target_has_not_checked() : "";
  }

  // Nothing is sealed until every source box has reported. So the app keeps serving while one of them has
  // not.
  Result<std::string> await_other_sources() const {
    for (const BoxName& box : move_.boxes) {
      if (box == call_.box().name || move_.is_lost(box) || move_.state != State::stopping) continue;
      if (!TRY(get_object<Report>(call_,
                                  keys::report(record_.host, move_.id.str(), name_of(Part::source), box))))
        return text("box {} has yet to run its checks", box);
    }
    return "";
  }

  // Returns whether the app may be stopped. If not, `result` gets the reason.
  Result<bool> is_cleared_to_stop(RoleAnswer& result) {
    SourceChecks checks(call_, record_, instance_);
    const bool is_here = TRY(has_data());
    TRY(is_here ? check_data(checks).and_then([&] { return send_facts(checks); }) : check_has_no_timers());
    if (!explain_stop(TRY(checks.obstacles()), call_.box().name, result)) return false;
    result.findings->reason = TRY(await_target(is_here));
    if (result.findings->reason.empty()) result.findings->reason = TRY(await_other_sources());
    if (!result.findings->reason.empty()) return false;
    TRY(call_.call_if_wired(hooks::before_cut, moment()));
    return true;
  }

  Status begin_journal() {
    journal_->generation = move_.generation;
    journal_->revision = record_.revision;
    return journal_.save("begun");
  }

  const Report* report_of(Part part) const {
    return find_report(request_.reports, part, part == Part::target ? move_.target : call_.box().name);
  }

  // While a live move prepares: runs the checks until they pass, and once more when the sealer and the target
  // are ready. A stray process would hold the move up in the pause, so it is waited for here.
  Result<RoleAnswer> prepare() {
    const auto is_ready = [&](Part part) {
      return report_of(part) != nullptr && report_of(part)->findings.ready;
    };
    const bool may_cut = is_ready(Part::sealer) && is_ready(Part::target);
    RoleAnswer result = answer(Phase::preparing);
    const bool has_passed =
        report_of(Part::source) != nullptr && report_of(Part::source)->findings.reason.empty();
    if (!may_cut && has_passed) return result;
    SourceChecks checks(call_, record_, instance_);
    TRY(check_data(checks));
    // Just before the cut, the rounds have shown all that the launch checks would. So those are repeated only
    // if the target still lacks the facts.
    const bool target_lacks_facts = may_cut && report_of(Part::target)->findings.checked == false;
    if (!has_passed || target_lacks_facts) TRY(send_facts(checks));
    if (!explain_stop(TRY(checks.obstacles()), call_.box().name, result)) return result;
    if (target_lacks_facts) result.findings->reason = target_has_not_checked();
    if (!may_cut || target_lacks_facts) return result;
    TRY(call_.call_if_wired(hooks::before_cut, moment()));
    TRY(begin_journal());
    result.findings->ready = true;
    return result;
  }

  Status hold_and_fence() {
    const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
    if (!row || row->hold != move_.id.str() || row->incarnation != record_.incarnation) {
      TRY(call_.call(hooks::registry_ensure_row, {record_.host,
                                                  record_.app,
                                                  record_.incarnation,
                                                  {},
                                                  is_holder_ ? instance_.dir : Path(),
                                                  move_.id.str()}));
    }
    return fence(call_, instance_);
  }

  // Returns whether nothing can write to the data. If not, `result` gets the reason.
  Result<bool> prove_stop(RoleAnswer& result) const {
    return explain_stop(TRY(stop_what_survives(call_, instance_, journal_->databases)), call_.box().name,
                        result);
  }

  bool runs_after_stop() const {
    return is_holder_ && move_.state == State::stopping && !move_.is_lost(call_.box().name) &&
           call_.is_wired(hooks::after_stop);
  }

  // Returns whether the stop may be reported. The hook may have started a process, so the stop is proven
  // anew.
  Result<bool> pass_after_stop(RoleAnswer& result) const {
    const Result<Nothing> passed = call_.call(hooks::after_stop, moment());
    if (passed) return prove_stop(result);
    // A hook that has run out of time would do so again, and keep the app stopped each time.
    if (passed.error().outcome != Outcome::wait)
      return Failure(Error{Outcome::fail, passed.error().code, passed.error().reason, passed.error().cause});
    result.findings->reason = passed.error().reason;
    return false;
  }

  // Stops the app, and proves the stop again in every pass. A live move has begun its journal in `prepare`,
  // so the checks here are those of an offline move.
  Result<RoleAnswer> stop() {
    if (!journal_.exists()) {
      // A box that was declared lost cannot refuse the move, and must stop the app whatever its state.
      const bool must_check = is_holder_ && !move_.is_lost(call_.box().name);
      if (RoleAnswer result = answer(Phase::stopping); must_check && !TRY(is_cleared_to_stop(result)))
        return result;
      TRY(begin_journal());
    }
    if (journal_->released && !move_.is_lost(call_.box().name)) {
      return failure(Code::unavailable,
                     "the store was out of reach during the cut, so the app was started again");
    }
    TRY(hold_and_fence());
    const bool was_proven = report_of(Part::source) != nullptr && report_of(Part::source)->findings.stopped;
    const bool cuts_traffic = is_holder_ && move_.state == State::stopping && !was_proven;
    if (!journal_->paused_at && is_holder_) {
      journal_->paused_at = call_.now();
      TRY(journal_.save("pausing"));
    }
    if (cuts_traffic) TRY(call_.call_if_wired(hooks::route_pause, moment()));
    // No client connects to the port of a sleeping instance, which may not even have one.
    const bool offers_port = cuts_traffic && !is_asleep(call_, record_);
    if (offers_port) offer_port(call_, moment(), false);
    if (!was_proven) TRY(call_.call(hooks::runtime_stop, {instance_}));
    if (offers_port) offer_port(call_, moment(), true);

    RoleAnswer result = answer(Phase::stopping);
    Findings& findings = *result.findings;
    findings.held = findings.fenced = true;
    findings.stopped = TRY(prove_stop(result));
    findings.process_left = !findings.stopped;
    if (findings.stopped && !was_proven && runs_after_stop()) findings.stopped = TRY(pass_after_stop(result));
    if (findings.stopped) findings.phase = Phase::stopped;
    findings.has_data = TRY(has_data());
    findings.unfinished = journal_->parking && !journal_->parked;
    return result;
  }

  Parking parking() const { return source_parking(call_, instance_, move_.id.str()); }
  bool parks() const { return is_holder_ || move_.sealer == call_.box().name; }

  // Returns whether nothing can write to the copy. If not, `result` gets the reason.
  Result<bool> is_fit_to_park(RoleAnswer& result) {
    const bool is_lost = move_.is_lost(call_.box().name);
    if (journal_->parking || (!parks() && !is_lost)) return true;
    // This box may have started the app again before it was declared lost.
    if (is_lost) TRY(hold_and_fence());
    return explain_stop(TRY(stop_what_survives(call_, instance_, every_file)), call_.box().name, result);
  }

  // With a stub on a safety hook, the data may not have arrived on the target.
  bool has_unsafe_stub() const {
    const auto is_unsafe = [](const Stub& stub) {
      const CataloguedHook* hook = find_hook(stub.hook);
      return stub.answer == Outcome::ok && (hook == nullptr || hook->is(trait::safety));
    };
    return std::ranges::any_of(move_.stubs, is_unsafe);
  }

  // Looks for files that were written after the sealer's last comparison, and notes whether the copy may be
  // pruned. A worker that opens the database for each job can write until the moment of parking.
  Status check_parked_copy() {
    const std::optional<Time> compared_at = TRY(sealer_notes(call_, record_)).compared_at;
    journal_->touched_copy.clear();
    if (!compared_at || move_.is_lost(call_.box().name) || move_.difference_accepted) return {};
    const Path place = parking().place_of(instance_.dir);
    journal_->touched_copy =
        TRY(has_late_write(place, instance_.app.selection, *compared_at)) ? place : Path();
    if (!has_unsafe_stub()) mark_prunable(call_, parking(), instance_, compared_at);
    return {};
  }

  Status park_once() {
    if (journal_->parked) return {};
    if (!journal_->parking) {
      if (const std::string why = why_no_landing(instance_.dir);
          !why.empty() && TRY(is_present(instance_.dir))) {
        journal_->left.push_back({call_.box().name, instance_.dir, "it cannot be parked, as " + why});
      }
      journal_->parking = true;
      TRY(journal_.save("parking"));
    }
    if (parks()) {
      TRY(parking().park_all());
      TRY(check_parked_copy());
    }
    TRY(LeaseSlot(call_, call_.box(), record_.host).give_up(request_.disk));
    journal_->parked = true;
    return journal_.save("parked");
  }

  // A live move's copy stays in place until the sealer has audited it.
  Result<RoleAnswer> park() {
    const bool is_audited = report_of(Part::sealer) != nullptr && has_audited(*report_of(Part::sealer));
    if (move_.mode == Mode::live && !is_audited && !journal_->parking && !move_.difference_accepted &&
        !move_.is_lost(call_.box().name))
      return answer(Phase::stopped);
    RoleAnswer result = answer(Phase::stopped);
    if (!TRY(is_fit_to_park(result))) return result;
    const bool was_parked = journal_->parked;
    TRY(park_once());
    if (was_parked && !journal_->touched_copy.empty()) {
      TRY(check_parked_copy());
      TRY(journal_.save("parked"));
    }
    // The sealer now compares the copy once more, and marks the move stuck if it differs.
    if (!journal_->touched_copy.empty()) {
      result.again = !was_parked;
      return result;
    }
    result.findings = answer(Phase::parked).findings;
    return result;
  }

  // Deletes the row. The fence stays until the instance next lands here.
  Result<RoleAnswer> finish() {
    if (RoleAnswer result = answer(Phase::stopped); !TRY(is_fit_to_park(result))) return result;
    TRY(park_once());
    TRY(forget_sleep(call_, record_.host));
    TRY(call_.call(hooks::registry_delete_if_held, hold()));
    return answer(Phase::gone);
  }

  Status serve_again() {
    TRY(serve_own_copy(call_, record_, instance_, move_.id.str(), move_.generation));
    journal_->released = true;
    return journal_.save("released");
  }

  // Handles the two calls of RoleRequest::cut_off. If the move prepares again, its next cut needs a new
  // journal.
  Result<RoleAnswer> give_up_cut() {
    if (!journal_.exists()) return RoleAnswer{};
    if (!journal_->released) {
      TRY(serve_again());
      return RoleAnswer{};
    }
    if (journal_->paused_at) TRY(route_here(call_, moment()));
    if (move_.state == State::preparing) TRY(journal_.remove());
    return RoleAnswer{};
  }

  Result<RoleAnswer> revert() {
    if (!journal_.exists()) return answer(Phase::reverted);
    if (!is_holder_) {
      const Result<Nothing> deleted = call_.call(hooks::registry_delete_if_held, hold());
      if (!failed_with(deleted, Code::conflict)) TRY(deleted);
      return answer(Phase::reverted);
    }
    // This takes two passes. The agent starts the app between them, so that requests resume on a running app.
    const bool was_released = journal_->released;
    if (!was_released) TRY(serve_again());
    const bool reported = request_.stored_report && request_.stored_report->findings.phase == Phase::reverted;
    if (was_released && !reported) TRY(route_here(call_, moment()));
    RoleAnswer result = answer(was_released ? Phase::reverted : Phase::stopped);
    result.released = true;
    result.again = !was_released;
    return result;
  }

  Call& call_;
  const RoleRequest& request_;
  const Record& record_;
  const Move& move_;
  Instance instance_;
  Journal<Entries> journal_;
  bool is_holder_;
};

}  // namespace

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  if (!request.settle.empty()) {
    TRY(settle(call, request));
    return RoleAnswer{};
  }
  if (!record.move) return RoleAnswer{};
  Journal<Entries> journal =
      TRY(Journal<Entries>::open(call, record.host, record.move->id.str(), hooks::source));
  return Source(call, request, std::move(journal)).run_pass();
}

Status serve_own_copy(Call& call, const Record& record, const Instance& instance, const std::string& move,
                      int64_t generation) {
  const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (marker && marker->incarnation == record.incarnation && marker->generation >= generation)
    TRY(write_marker(call, record, instance));
  // If another operation's hold kept this move from ever holding the row, that hold is left alone.
  const Status released = unfence_and_release(call, instance, move);
  return failed_with(released, Code::not_found) || failed_with(released, Code::conflict) ? Status()
                                                                                         : released;
}

Status ignore_foreign_directory(Call& call, Instance& instance) {
  bool is_foreign = instance.app.has_one_dir() && !TRY(is_present(instance.marker_file));
  for (const Row& row : TRY(call.call(hooks::registry_rows, {.dir = instance.dir})).rows)
    is_foreign = is_foreign || (row.host != instance.host && row.dir == instance.dir);
  if (is_foreign) instance.dir = Disk(call.box().data_dir).usual_dir(instance.host);
  return {};
}

}  // namespace rehome::source
