#include "core/tools/operations/dry_run.h"

#include <algorithm>

#include "core/protocol/dry_run_messages.h"
#include "core/protocol/records.h"

namespace rehome {
namespace {

// How long an agent may go without writing a reply before it counts as unresponsive.
constexpr Duration answer_timeout = 4 * check_heartbeat;
// The serial is bumped this often until a reply appears. An agent may miss a bump, and does not look for
// questions during a live cut.
constexpr Duration serial_bump_interval = 2s;

// Waits for the answer. Returns nothing if the agent writes no reply for `answer_timeout`.
Result<std::optional<CheckAnswer>> await_answer(Context& context, const Key& key,
                                                const ObjectAddress& reply) {
  std::string version;
  for (Deadline silence(answer_timeout); !silence.passed();) {
    if (version.empty()) bump_serial(context);
    const ObjectVersion seen =
        TRY(context.call(hooks::store_wait, {"", reply.key, version, serial_bump_interval}));
    if (std::exchange(version, seen.version) == seen.version) continue;
    const std::optional<CheckReply> replied = TRY(get_check_message<CheckReply>(context, key, reply));
    if (replied && replied->answer) return replied->answer;
    if (replied) silence = Deadline(answer_timeout);
    if (!replied) version.clear();
  }
  return std::nullopt;
}

Result<std::optional<CheckAnswer>> ask_agent(Context& context, const Key& key, const BoxName& box,
                                             const CheckQuestion& question) {
  const ObjectAddress address{"", text("{}{}{}", check_folder(box), random_hex(8), question_suffix)};
  const ObjectAddress reply = reply_to(address);
  auto answer = put_check_message(context, key, address, question).and_then([&] {
    return await_answer(context, key, reply);
  });
  // Errors can be ignored, because the agent removes abandoned messages.
  for (const ObjectAddress& each : {address, reply})
    static_cast<void>(context.call(hooks::store_remove, each));
  return answer;
}

bool has_blocker(const Plan& plan, std::initializer_list<RefusalCode> codes) {
  return std::ranges::any_of(plan.blockers,
                             [&](const Refusal& each) { return std::ranges::count(codes, each.code) > 0; });
}

class DryRun {
 public:
  DryRun(Context& context, StartEvidence evidence, Key key, std::set<BoxName>& unresponsive)
      : context_(context),
        evidence_(std::move(evidence)),
        key_(std::move(key)),
        unresponsive_(unresponsive) {}

  // Asks the holder and then the target. A box is skipped only if the plan has a blocker that explains why.
  Refusable<Plan> run(const std::string& operator_name) {
    using enum RefusalCode;
    Plan plan = plan_move(evidence_);
    if (!plan.target || has_blocker(plan, {already_there, move_in_flight, key_mismatch, no_source_box}) ||
        evidence_.fleet.find(evidence_.record.holder) == nullptr)
      return plan;
    CheckQuestion question{Part::source, evidence_.record};
    question.record.move = planned_move(evidence_, plan, MoveId::random(), operator_name);

    const CheckAnswer source = TRY(ask(evidence_.record.holder, question, not_movable));
    if (source.source) {
      evidence_.measured_bytes = source.source->survey.bytes;
      plan = plan_move(evidence_);
    }
    if (!has_blocker(plan, {app_unknown, target_has_host, no_space, no_data_store})) {
      question.part = Part::target;
      question.source = source.source;
      TRY(ask(*plan.target, question, items_not_ok));
    }

    for (const Refusal& found : blockers_) {
      if (std::ranges::count(plan.blockers, found.error, &Refusal::error) == 0)
        plan.blockers.push_back(found);
    }
    plan.left.insert(plan.left.end(), source.left.begin(), source.left.end());
    plan.notes = notes_;
    plan.ok = plan.blockers.empty();
    return plan;
  }

 private:
  // Asks one box, and collects its notes and its unmet items, which become blockers with `code`. Returns an
  // empty answer if the box gave none.
  Result<CheckAnswer> ask(const BoxName& box, const CheckQuestion& question, RefusalCode code) {
    const FleetEntry& entry = *evidence_.fleet.find(box);
    if (!entry.is_fresh(evidence_.now, evidence_.config.box.silent_after)) return CheckAnswer();
    if (!entry.answers_dry_runs) {
      blockers_.push_back(
          refusal(RefusalCode::box_too_old,
                  "the agent of box {} is too old to answer a dry run, so nothing was checked "
                  "there; upgrade it, or move without a dry run",
                  box));
      return CheckAnswer();
    }
    std::optional<CheckAnswer> answer;
    if (!unresponsive_.contains(box)) answer = TRY(ask_agent(context_, key_, box, question));
    if (!answer) {
      unresponsive_.insert(box);
      blockers_.push_back(
          refusal(RefusalCode::box_silent,
                  "box {} did not answer within {}, so nothing was checked there; see that its "
                  "agent runs and reaches the store",
                  box, format_duration(answer_timeout)));
      return CheckAnswer();
    }
    for (const Item& item : answer->unmet) {
      blockers_.push_back(
          refusal(item.id == guard_check ? RefusalCode::not_guarded : code, "box {}: {}", box, item.detail));
    }
    for (const std::string& note : answer->notes) notes_.push_back(text("box {}: {}", box, note));
    return *answer;
  }

  Context& context_;
  StartEvidence evidence_;
  Key key_;
  std::set<BoxName>& unresponsive_;
  std::vector<Refusal> blockers_;
  std::vector<std::string> notes_;
};

}  // namespace

Refusable<Plan> run_dry_run(Context& context, StartEvidence evidence, const std::string& operator_name,
                            std::set<BoxName>& unresponsive) {
  Key key = TRY(locally(Key::load(evidence.config.box.key_file)));
  return DryRun(context, std::move(evidence), std::move(key), unresponsive).run(operator_name);
}

}  // namespace rehome
