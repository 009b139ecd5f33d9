#include "tests/sim/judge.h"

#include <cstring>

#include "core/protocol/records.h"
#include "sdk/cpp/types/report.h"
#include "sdk/internal/store/keys.h"
#include "tests/sim/edge.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// The judge lists states itself, so that it would notice a mistake in the product's table of them.
bool is_among(State state, std::initializer_list<State> states) {
  return std::ranges::count(states, state) > 0;
}

// A sleeping app is owed only to a request that waits for it, and not while a failed wake backs off.
bool may_sleep_on(Box& box) {
  return has_sleep_note(box) && (!box.edge || box.edge->held == 0 || world().sleep_judge.has_failed_wake());
}

const Rule* rule_of(const Event& event, const Move& move) {
  const Mode mode = event.from == State::rolling_back || event.step == Step::stuck ? Mode::live : move.mode;
  const Actor other = event.by == move.target.str() ? Actor::source : Actor::target;
  for (const Rule& rule : transition_table()) {
    if (rule.mode == mode && rule.step == event.step && rule.from == event.from && rule.to == event.to &&
        rule.actor != other)
      return &rule;
  }
  return nullptr;
}

}  // namespace

std::string name_of_rule(const Rule& rule) {
  return text("{} {} by {}, {} -> {}", rule.mode, rule.step, rule.actor, rule.from, rule.to);
}

void Judge::check_step() {
  if (std::ranges::count_if(world().boxes, &Box::runs_app) > 1) violation("the app runs on two boxes");
  world().copy_judge.check_step();
  check_source_comes_back();
}

// Until the target may have started the app, nothing but a fault of the source's own keeps the app down for
// long. Once the source may have sealed, it needs the store too.
void Judge::check_source_comes_back() {
  const std::optional<Move>& move = record_.move;
  const bool can_go_back =
      move && move->mode == Mode::live && move->lost.empty() && record_.wish == Wish::running &&
      !is_among(move->state, {State::probing, State::open, State::finishing, State::rolling_back});
  Box* source = can_go_back ? world().find(move->source) : nullptr;
  if (source == nullptr || source->runs_app() || may_sleep_on(*source) || damage_ != Damage::none) {
    down_since_ = scheduler().now();
    return;
  }
  const Micros owed_since = std::max(
      {down_since_, source->own_faults_end, source->may_have_sealed ? source->store_faults_end : 0us});
  if (scheduler().now() > owed_since + longest_abandoned_cut)
    violation("the app is still down in state {}, though box {} could serve", move->state, source->name());
}

void Judge::see_shown(std::string_view where, std::string_view shown) {
  for (const char* banned : {secret, raw_error, "Input/output error", "No space left", "disk I/O error"}) {
    if (::memmem(shown.data(), shown.size(), banned, std::strlen(banned)) != nullptr)
      violation("{} shows '{}'", where, banned);
  }
}

void Judge::see_stored(const std::string& key, const std::string& bytes) {
  fingerprint_ = sha256(text("{}{}{}{}", fingerprint_.bytes(), scheduler().now().count(), key, bytes));
  see_shown(key, bytes);
  if (record_.move) see_handover(key);
  if (key.starts_with("moves/") && world().is_traced) {
    if (const Result<Report> report = from_document<Report>(bytes, key))
      tell("  {} in {}: {}", report->findings.phase, report->state, report->findings.reason);
  }
  if (key != keys::record(host).key) return;
  const Result<Record> next = parse_record(bytes, host);
  if (!next) return violation("{}", next.error());
  see_record(*next);
}

// A write that comes late may find the move further on.
void Judge::see_handover(const std::string& key) {
  const Move& move = *record_.move;
  const bool is_seal = key == keys::seal(host, move.id).key;
  if (is_seal) sealed_at_ = scheduler().now();
  if (is_seal ? !is_among(move.state, {State::preparing, State::stopping, State::sealing})
              : key != keys::stop_report(host, move.id).key || move.state != State::rolling_back)
    return;
  const BoxName name = is_seal ? move.sealer.value_or(move.source) : move.target;
  Box& box = *world().find(name);
  if (move.is_lost(name)) return;
  if (!box.has_proven_stop) violation("{} is written with no evidence that nothing uses the data", key);
  const bool must_last = is_seal ? move.mode == Mode::offline : writes_.back().box == &box;
  if (must_last && box.has_unsynced_data()) violation("{} counts data that a power loss could undo", key);
}

bool Judge::is_sealed_copy_torn() const {
  const std::optional<Move>& move = record_.move;
  return move && move->mode == Mode::live && world().find(move->source)->has_lost_unsynced;
}

void Judge::see_damage(Damage damage) {
  damage_ = std::max(damage_, damage);
  is_mended_ = false;
}

void Judge::see_event(const Event& event, const Move& move) {
  tell("RECORD {} by {}: {} -> {}", event.step, event.by, event.from, event.to);
  if (event.step == Step::start || event.step == Step::relocate) {
    move_began_ = scheduler().now();
    sealed_at_ = never;
    // A staged segment may have rotted in an earlier move.
    damage_ = is_mended_ ? Damage::none : std::min(damage_, Damage::mendable);
  }
  if (event.step == Step::retry && is_mended_ && damage_ == Damage::mendable) damage_ = Damage::repairable;
  if (event.to == State::none) {
    ++moves_ended_;
    see_relocation_end();
  }
  if (event.step == Step::relocate) return see_relocation(move);
  if (is_resolution(event.step))
    return count("resolution", text("{}, {} -> {}", event.step, event.from, event.to));
  const Rule* rule = rule_of(event, move);
  if (rule == nullptr)
    return violation("the table has no {} from {} to {}", event.step, event.from, event.to);
  count("transition", name_of_rule(*rule));
  if (event.step == Step::stuck && damage_ < Damage::mendable && !is_sealed_copy_torn())
    violation("the move is stuck though no data is damaged: {}", move.stuck.value_or(""));
}

// The operator vouches that the box is off, so it is.
void Judge::give_up(Box& box, const Move& move) {
  const auto is_lost = [&](const BoxName& name) { return move.is_lost(name) || name.str() == box.name(); };
  is_abandoned_ = is_abandoned_ || (is_lost(move.source) && is_lost(move.target));
  timers_fired_.clear();
  const bool has_returned = move.rollback && move.rollback->recovered;
  const Micros since = box.name() == move.target.str() ? move_began_ : sealed_at_;
  const auto goes_with_box = [&](const Write& write) {
    return !has_returned && write.box == &box && write.at >= since;
  };
  std::ranges::copy_if(writes_, std::back_inserter(given_up_), goes_with_box);
  std::erase_if(writes_, goes_with_box);
  on_lost(box);
}

// A standby copy has all that was written before its time. An evicted copy has everything.
void Judge::see_relocation(const Move& move) {
  count("sleep", move.from_eviction ? "an evicted copy goes to another box" : "a standby copy is relocated");
  if (move.from_eviction) return;
  timers_fired_.clear();
  const Micros age = Micros(scheduler().wall_time()) - Micros(move.copied_at.value() - Time());
  const Micros since = world().sleep_judge.has_seen_wrong_clock() ? 0us : scheduler().now() - age;
  const auto is_newer = [&](const Write& write) { return write.at >= since; };
  std::ranges::copy_if(writes_, std::back_inserter(not_relocated_), is_newer);
  std::erase_if(writes_, is_newer);
}

void Judge::see_relocation_end() {
  const bool is_done = record_.last.value().outcome == MoveOutcome::done;
  std::ranges::copy(std::exchange(not_relocated_, {}), std::back_inserter(is_done ? given_up_ : writes_));
}

void Judge::see_record(Record next) {
  const Record before = std::exchange(record_, std::move(next));
  scheduler().wake(news());
  Record touched = before;
  touched.revision = record_.revision;
  was_only_touched_ = encode(touched) == encode(record_);
  world().sleep_judge.see_record(before, record_);
  world().copy_judge.see_record(before, record_);
  for (Box& box : world().boxes) box.was_asked_to_stop = box.was_asked_to_stop || asks_to_stop(box);
  if (record_.revision <= before.revision) violation("the record's revision has not risen");
  if (record_.generation < before.generation + (record_.holder != before.holder ? 1 : 0))
    violation("the record's generation has not kept up with its holder");
  State state = before.state();
  const std::optional<Move>& move = record_.move ? record_.move : before.move;
  for (const Event& event : record_.history) {
    if (event.revision <= before.revision) continue;
    if (!move || std::exchange(state, event.to) != event.from)
      return violation("the record's history has a gap");
    see_event(event, *move);
  }
  if (state != record_.state()) violation("the record's state has changed with no event");
  if (!before.move) return;
  for (const BoxName& box : record_.move ? record_.move->lost : record_.last.value().lost) {
    if (!before.move->is_lost(box)) give_up(*world().find(box), *before.move);
  }
}

bool Judge::asks_to_stop(const Box& box) const {
  const bool is_in_cut = is_among(
      record_.state(), {State::stopping, State::sealing, State::sealed, State::landing, State::landed});
  const bool is_restart = record_.is_restarting() && !record_.restart->order;
  return is_in_cut || is_restart || record_.wish != Wish::running || record_.holder.str() != box.name();
}

void Judge::see_start(Box& box) const {
  tell("the app starts on {}", box.name());
  box.was_asked_to_stop = asks_to_stop(box);
  box.has_proven_stop = box.has_lost_unsynced = box.may_have_sealed = false;
}

// An agent may act on a record that has been replaced since.
void Judge::see_stop(const Box& box) {
  tell("the app is stopped on {}", box.name());
  if (!box.was_asked_to_stop) violation("the app on {} is stopped though nothing asks for that", box.name());
}

void Judge::see_environment(const Variables& variables) {
  if (environment_ && *environment_ != variables)
    violation("the app starts with other variables than it had");
  environment_ = variables;
}

void Judge::see_timer(Time due) {
  if (!timers_fired_.insert(due).second) violation("a timer fires twice for the same time");
}

void Judge::acknowledge(int64_t write, const Box& box) {
  tell("acknowledges write {}", write);
  writes_.push_back({write, &box, scheduler().now()});
}

std::vector<int64_t> Judge::acknowledged() const {
  std::vector<int64_t> numbers;
  numbers.reserve(writes_.size());
  for (const Write& write : writes_) numbers.push_back(write.number);
  return numbers;
}

std::vector<int64_t> Judge::given_up_with(const Box& box) const {
  std::vector<int64_t> numbers;
  for (const Write& write : given_up_) {
    if (write.box == &box) numbers.push_back(write.number);
  }
  return numbers;
}

}  // namespace rehome::sim
