#include "tests/sim/operator.h"

#include "core/protocol/records.h"
#include "core/tools/operations/relocation.h"
#include "core/tools/operations/restart.h"
#include "sdk/cpp/hooks/settings.h"
#include "tests/sim/world.h"

namespace rehome::sim {

template <class Request>
bool Operator::ask(std::string_view what, const Request& request) {
  const int64_t sent_before = world().store.writes_sent;
  const auto answer = request();
  tell("{}: {}", what, answer ? "done" : answer.error().error);
  world().judge.see_shown("an answer", answer ? to_json(encode(*answer)) : answer.error().error);
  if (answer) return true;
  const RefusalCode code = answer.error().code;
  count("refusal", name_of(code));
  if (http_status(code) < 500 && world().store.newest_write[Scheduler::caller()] > sent_before)
    world().judge.violation("{} was refused with {}, and wrote to the store", what, code);
  return false;
}

bool Operator::start(Mode mode, const Box& target) {
  SleepJudge::count_race("move");
  Destination destination{target.name()};
  destination.shares_trial = world().has_edges && dice().one_in(2);
  return ask(text("start {} to {}", mode, target.name()),
             [&] { return desk_.start(host, mode, destination); });
}

bool Operator::stage(const Box& target) {
  return ask("stage to " + target.name(), [&] { return desk_.stage(host, {target.name()}); });
}

bool Operator::give(Verb verb) {
  if (verb == Verb::abort && world().judge.record().move) SleepJudge::count_race("abort");
  return ask(name_of(verb), [&] { return desk_.give(host, verb); });
}

bool Operator::resolve(Resolution resolution) {
  return ask(name_of(resolution), [&] { return desk_.resolve(host, {resolution, true}); });
}

bool Operator::wish(Wish wanted) {
  const auto with_wish = [&](std::optional<Record> record) -> Refusable<std::optional<Record>> {
    if (record.value().move) return refuse(RefusalCode::move_in_flight, "it is moving");
    record->wish = wanted;
    return record;
  };
  return ask(text("wish it {}", wanted), [&] { return change_record(task_, host, with_wish); });
}

bool Operator::order(std::optional<SleepOrder> order) {
  SleepJudge::count_race("order");
  return ask(order ? name_of(*order) : "restart",
             [&] { return request_restart(task_, host, {.requested_by = "operator", .order = order}); });
}

bool Operator::change_setting(int64_t number) {
  SleepJudge::count_race("setting");
  const Micros began = scheduler().now();
  const bool is_done = ask(text("set {} to {}", setting_name, number), [&]() -> Refusable<Record> {
    const Incarnation incarnation = world().judge.record().incarnation;
    TRY(task_.call(hooks::settings_change, {host, incarnation, {{setting_name, std::to_string(number)}}}));
    return touch_record(task_, host);
  });
  if (is_done && world().desk->store_faults_end < began) world().sleep_judge.see_setting(number);
  return is_done;
}

bool Operator::relocate(const Box& dead, const Box& target) {
  return ask("relocate to " + target.name(), [&]() -> Refusable<Record> {
    const Relocation relocation = TRY(plan_relocation(task_, host, {target.name()}, "operator"));
    if (relocation.record.holder.str() != dead.name()) return refuse(RefusalCode::box_in_use, "it has moved");
    return begin_relocation(task_, relocation);
  });
}

void Operator::free_stuck(const Move& move) {
  faults_.mend();
  const Judge& judge = world().judge;
  Resolution way_out = Resolution::retry;
  if (judge.is_sealed_copy_torn() && move.state == State::open) {
    count("rare", "an audit differs by what the app had not synced");
    way_out = Resolution::accept_difference;
  } else if (judge.is_sealed_copy_torn() && move.stuck->find("is not what was sealed") != std::string::npos) {
    count("rare", "a rollback's source differs by what the app had not synced");
    world().find(move.source)->set_copy_aside();
  } else if (move.retries > 5 && judge.damage() == Damage::lasting) {
    way_out = Resolution::target_lost;
  }
  if (!resolve(way_out) && way_out != Resolution::retry) resolve(Resolution::retry);
  scheduler().sleep(50ms);
}

void Operator::tend() {
  const Record record = world().judge.record();
  if (!record.move) {
    if (record.wish != Wish::running) wish(Wish::running);
    return;
  }
  if (record.move->stuck) return free_stuck(*record.move);
  // The agents see a live move through.
  if (record.move->mode == Mode::live) return;
  const Refusable<View> view = desk_.status(host);
  if (!view) return;
  if (view->failed && view->can_abort) {
    give(Verb::abort);
  } else if (const std::optional<Verb> next = enum_named<Verb>(view->next); next && view->waiting.empty()) {
    give(*next);
  }
}

std::string Operator::obstacle() {
  if (world().judge.record().move) {
    const Refusable<View> view = desk_.status(host);
    return view ? text("the {} move is in {}: {}", *view->mode, view->state, view->waiting)
                : view.error().error;
  }
  for (const Box& box : world().boxes) {
    if (box.name() == world().judge.record().holder.str()) continue;
    const Refusable<Plan> plan = desk_.plan(host, Mode::live, {box.name()});
    if (!plan || !plan->ok)
      return "no move could start: " + (plan ? plan->blockers.front() : plan.error()).error;
  }
  return "";
}

Box& another_box() {
  while (true) {
    Box& box = dice().pick(world().boxes);
    if (box.name() != world().judge.record().holder.str()) return box;
  }
}

}  // namespace rehome::sim
