#include "core/tools/operations/drain.h"

#include <algorithm>

#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// How often the whole status of a sleeping instance's live move is read, and the drained box's fleet entry.
constexpr Duration between_looks = 3s;
// Most moves of sleeping instances have ended by then, however many run at once.
constexpr Duration first_look_at_sleeper = 10s;

// Returns whether the refusal may go away by itself: an agent may be restarting, or the previous move may not
// have freed its slot or its row yet.
bool is_transient(RefusalCode code) {
  return code == RefusalCode::too_many_moves || code == RefusalCode::box_silent ||
         code == RefusalCode::target_has_host || code == RefusalCode::move_in_flight;
}

bool concerns(const Record& record, const BoxName& box) {
  return record.holder == box || (record.move && (record.move->source == box || record.move->target == box));
}

// Returns why the drain must leave the move to an operator, or "" if nothing in the view says so.
std::string why_operator_is_needed(const View& view) {
  if (view.stuck) return text("the move is stuck: {}", *view.stuck);
  if (!view.requested_by.ends_with(drain_operator_suffix) &&
      (view.mode == Mode::offline || !view.lost.empty()))
    return text("its move is {}'s to take on; see `rehome move status {}`", view.requested_by, view.host);
  return "";
}

}  // namespace

Refusable<std::vector<BoxName>> drain_targets(const DrainOptions& options, const Fleet& fleet) {
  std::vector<BoxName> targets;
  for (const std::string& written : options.destinations) {
    const Result<BoxName> name = BoxName::parse(written);
    if (!name) return refuse(RefusalCode::invalid_destination, "{}", name.error().reason);
    if (*name == options.box)
      return refuse(RefusalCode::already_there, "box {} cannot be drained to itself", *name);
    bool is_known = false;
    for (const auto& [box, entry] : fleet.boxes) {
      if (box == options.box || (fleet.find(*name) != nullptr ? box != *name : entry.region.str() != written))
        continue;
      is_known = true;
      if (std::ranges::count(targets, box) == 0) targets.push_back(box);
    }
    if (!is_known)
      return refuse(RefusalCode::no_target_box, "there is no other box in '{}'; see `rehome box list`",
                    written);
  }
  return targets;
}

int64_t room_left_on(const FleetEntry& box, const AppName& app, const std::vector<DrainEntry>& instances) {
  const FleetApp* known = box.app(app);
  int64_t room = known != nullptr ? known->free_bytes : 0;
  for (const DrainEntry& other : instances) {
    if (other.target == box.box && other.result != DrainResult::back) room -= other.bytes;
  }
  return room;
}

bool drain_may_continue(const DrainOptions& options, const std::vector<DrainEntry>& instances) {
  return options.keep_going || std::ranges::all_of(instances, [](const DrainEntry& each) {
           return each.result == DrainResult::waiting || each.result == DrainResult::moving ||
                  each.result == DrainResult::moved;
         });
}

std::optional<Verb> decide_drain_verb(DrainEntry& instance, const View& view, bool has_stalled,
                                      const std::optional<BoxName>& silent_box) {
  const bool cannot_go_on = has_stalled || view.failed;
  std::string why = why_operator_is_needed(view);
  if (why.empty() && silent_box)
    why = text("box {} is silent, and the move is in state {}", *silent_box, view.state);
  if (why.empty() && cannot_go_on && !view.can_abort) why = text("it cannot go on: {}", view.waiting);
  if (!why.empty()) {
    instance.result = DrainResult::held_up;
    instance.reason = why;
    return std::nullopt;
  }
  if (!cannot_go_on) return view.waiting.empty() ? verb_to_give(view) : std::nullopt;
  instance.reason = "it could not go on: " + view.waiting;
  instance.is_aborted_by_drain = true;
  return Verb::abort;
}

void record_move_end(DrainEntry& instance, const View& view, const BoxName& drained) {
  const bool is_last = view.last && view.last->id == instance.move;
  if (is_last) {
    instance.pause_ms = view.last->pause_ms;
    instance.stubs = view.last->stubs;
  }
  if (view.holder != drained) {
    const bool is_healthy = view.serving != Serving::unhealthy;
    instance.result = is_healthy ? DrainResult::moved : DrainResult::unhealthy;
    instance.reason = is_healthy ? "" : text("see `rehome instance show {}`", view.host);
    if (is_healthy && instance.target == drained)
      instance.reason = "it was on its way here, and has gone back";
    instance.target = view.holder;
  } else if (!is_last || instance.target == drained) {
    instance = {.host = instance.host, .bytes = instance.bytes};
  } else {
    instance.result = DrainResult::back;
    if (view.last->outcome == MoveOutcome::rolled_back || !instance.is_aborted_by_drain)
      instance.reason = view.last->reason;
  }
}

Refusable<Drain> Drain::prepare(Task& task, MoveApi& api, DrainOptions options) {
  Drain drain(task, api, std::move(options));
  const BoxName& box = drain.options_.box;
  drain.fleet_ = TRY(read_fleet(task));
  if (drain.fleet_.find(box) == nullptr)
    return refuse(RefusalCode::not_found, "there is no box {}; see `rehome box list`", box);
  drain.targets_ = TRY(drain_targets(drain.options_, drain.fleet_));
  TRY(drain.find_instances());
  drain.retry_deadline_ = Deadline(task.wiring().config().moves.heartbeat);
  return drain;
}

// Adds the instances that are on the box, or moving to or from it. Returns whether any of them is new.
Refusable<bool> Drain::find_instances() {
  const FleetEntry& source = *fleet_.find(options_.box);
  const size_t known = instances_.size();
  std::vector<HostName> unreadable;
  for (const Record& record : TRY(read_instances(*task_, &unreadable))) {
    if (!concerns(record, options_.box) || !apps_.emplace(record.host, record.app).second) continue;
    const ServedHost served = source.served_or_asleep(record).value_or(ServedHost());
    const int64_t bytes = served.bytes;
    instances_.push_back(record.move ? DrainEntry{record.host, DrainResult::moving, record.move->target,
                                                  record.move->id, bytes}
                                     : DrainEntry{.host = record.host, .bytes = bytes});
    instances_.back().is_asleep = served.asleep;
  }
  for (const HostName& host : unreadable) {
    if (source.served(host) != nullptr && apps_.emplace(host, AppName()).second)
      instances_.push_back(
          {.host = host, .result = DrainResult::refused, .reason = "its record is unreadable"});
  }
  // Move the largest first, while the targets have the most room.
  std::ranges::stable_sort(instances_, std::greater(), &DrainEntry::bytes);
  return instances_.size() > known;
}

int64_t Drain::count(DrainResult result) const {
  return std::ranges::count(instances_, result, &DrainEntry::result);
}

int64_t Drain::room_on(const BoxName& box, const HostName& host) const {
  return room_left_on(*fleet_.find(box), apps_.at(host), instances_);
}

// Returns the targets, the one with the most room first.
std::vector<BoxName> Drain::targets_for(const DrainEntry& instance) const {
  std::vector<BoxName> targets = targets_;
  std::ranges::stable_sort(targets, std::greater(),
                           [&](const BoxName& box) { return room_on(box, instance.host); });
  return targets;
}

// Tries each target until one accepts the instance, by starting the move if `for_real` and otherwise by a dry
// run. If none does, it returns a transient refusal if there was one, or else the first target's.
Refusable<std::optional<Refusal>> Drain::place(DrainEntry& instance, bool for_real) {
  std::optional<Refusal> refused;
  for (const BoxName& box : targets_for(instance)) {
    const Destination destination{
        .box = box.str(), .allow_upgrade = options_.allow_upgrade, .shares_trial = instance.is_asleep};
    std::vector<Refusal> blockers;
    std::vector<Stub> stubs;
    if (for_real) {
      const Refusable<View> started = api_->start(instance.host, options_.mode, destination);
      if (started) instance.move = started->id;
      if (started) stubs = started->stubs;
      if (!started) blockers = {started.error()};
    } else {
      const Plan plan = TRY(api_->plan(instance.host, options_.mode, destination));
      blockers = plan.blockers;
      instance.bytes = std::max(instance.bytes, plan.bytes);
      stubs = plan.stubs;
      std::erase_if(blockers, [](const Refusal& each) { return each.code == RefusalCode::too_many_moves; });
      if (room_on(box, instance.host) < instance.bytes)
        blockers.push_back(refusal(RefusalCode::no_space, "box {} has no room left for it", box));
    }
    if (blockers.empty()) {
      instance.target = box;
      instance.stubs = std::move(stubs);
      return std::nullopt;
    }
    if (blockers.front().code == RefusalCode::store_unavailable) return tl::unexpected(blockers.front());
    if (!refused || (is_transient(blockers.front().code) && !is_transient(refused->code)))
      refused = blockers.front();
  }
  return refused;
}

Refusable<void> Drain::dry_run() {
  for (DrainEntry& instance : instances_) {
    if (instance.result != DrainResult::waiting) continue;
    if (const std::optional<Refusal> refused = TRY(place(instance, false))) {
      instance.result = DrainResult::refused;
      instance.reason = refused->error;
    }
  }
  return {};
}

// Starts the instance's move, or records why not. Returns false if it must be tried again later, and the
// instances after it then wait too.
Refusable<bool> Drain::start(DrainEntry& instance) {
  // Somebody else may have moved the instance, or an earlier start whose outcome was unknown may have taken
  // effect.
  const std::optional<Record> record = TRY(read_record(*task_, instance.host));
  if (record && record->move) {
    instance = {.host = instance.host,
                .result = DrainResult::moving,
                .target = record->move->target,
                .move = record->move->id,
                .bytes = instance.bytes,
                .is_asleep = instance.is_asleep};
    return true;
  }
  if (record && (record->holder != options_.box || record->wish == Wish::deleted)) {
    instance = {.host = instance.host, .result = DrainResult::moved, .reason = "it has left by other means"};
    return true;
  }
  const std::optional<Refusal> refused = TRY(place(instance, true));
  instance.reason = refused ? refused->error : "";
  if (refused && is_transient(refused->code) && (count(DrainResult::moving) > 0 || !retry_deadline_.passed()))
    return false;
  instance.result = refused ? DrainResult::refused : DrainResult::moving;
  if (!refused) next_look_[instance.host] = Deadline(first_look_at_sleeper);
  return true;
}

// Returns the move's source or target if the move needs that box and it is silent. Reads nothing for a move
// that is held up anyway.
Refusable<std::optional<BoxName>> Drain::find_silent_box(const View& view) const {
  if (!why_operator_is_needed(view).empty()) return std::nullopt;
  for (const BoxName& box : {view.source.value(), view.target.value()}) {
    if (std::ranges::count(view.lost, box) > 0 || (box == view.target && view.state == State::reverting))
      continue;
    const std::optional<FleetEntry> entry = TRY(read_fleet_entry(*task_, box));
    if (!entry || entry->is_silent(task_->now(), task_->wiring().config().box.silent_after)) return box;
  }
  return std::nullopt;
}

// Returns whether an offline move has shown no progress for `moves.deadlines.cut`. Such a move has no
// deadline of its own, and its app is down meanwhile.
bool Drain::has_stalled(const View& view) {
  const std::string shown =
      text("{} {} {}", view.state, view.waiting, view.progress ? view.progress->bytes : 0);
  auto& [before, since] = last_change_[view.host];
  if (std::exchange(before, shown) != shown) since = {};
  return view.mode == Mode::offline && !view.waiting.empty() &&
         since.elapsed() >= task_->wiring().config().moves.deadlines.cut;
}

// The agents take a live move to its end, so its record is usually enough. The whole status costs several
// more requests, among them the boxes' fleet entries.
bool Drain::needs_look(const DrainEntry& instance) {
  Deadline& next = next_look_[instance.host];
  if (!next.passed()) {
    const std::optional<Record> record = read_record(*task_, instance.host).value_or(std::nullopt);
    const Move* move = record && record->move ? &*record->move : nullptr;
    if (move != nullptr && move->id == instance.move && move->mode == Mode::live && !move->stuck &&
        move->lost.empty())
      return false;
  }
  next = Deadline(between_looks);
  return true;
}

Refusable<void> Drain::follow(DrainEntry& instance) {
  if (instance.is_asleep && !needs_look(instance)) return {};
  const Refusable<View> seen = api_->status(instance.host);
  if (!seen && seen.error().code == RefusalCode::store_unavailable) return tl::unexpected(seen.error());
  if (!seen) {
    instance.result = DrainResult::held_up;
    instance.reason = seen.error().error;
    return {};
  }
  const View& view = *seen;
  if (view.id != instance.move) {
    retry_deadline_ = Deadline(task_->wiring().config().box.silent_after);
    record_move_end(instance, view, options_.box);
    if (instance.is_asleep && instance.result == DrainResult::moved)
      proven_.emplace(apps_.at(instance.host), view.holder);
    next_look_.erase(instance.host);
    last_change_.erase(instance.host);
    return {};
  }
  if (!instance.is_aborted_by_drain) instance.reason = view.waiting;

  const bool is_stalled = has_stalled(view);
  const std::optional<BoxName> silent_box = TRY(find_silent_box(view));
  const std::optional<Verb> verb = decide_drain_verb(instance, view, is_stalled, silent_box);
  if (!verb) return {};
  const Refusable<View> given = api_->give(instance.host, *verb);
  if (!given && given.error().code == RefusalCode::store_unavailable) return tl::unexpected(given.error());
  return {};
}

// Instances wake and fall asleep while they wait for their turn.
Refusable<void> Drain::update_who_sleeps() {
  if (!next_look_at_sleepers_.passed()) return {};
  Fleet now;
  TRY(add_to_fleet(*task_, options_.box, now));
  next_look_at_sleepers_ = Deadline(between_looks);
  const FleetEntry* source = now.find(options_.box);
  if (source == nullptr) return {};
  std::map<HostName, bool> listed;
  for (const ServedHost& served : source->hosts) listed[served.host] = served.asleep;
  for (DrainEntry& instance : instances_) {
    if (instance.result != DrainResult::waiting) continue;
    const auto found = listed.find(instance.host);
    instance.is_asleep = found != listed.end() ? found->second : source->unlisted_asleep > 0;
  }
  return {};
}

// The first sleeping instance of an app goes to each box alone. The others can then rely on its probe, and if
// that fails, only one move has to go back.
bool Drain::awaits_first_probe(const DrainEntry& instance) const {
  const AppName& app = apps_.at(instance.host);
  if (options_.mode != Mode::live || !instance.is_asleep || targets_.empty()) return false;
  const BoxName target = targets_for(instance).front();
  return !proven_.contains({app, target}) && std::ranges::any_of(instances_, [&](const DrainEntry& other) {
    return other.result == DrainResult::moving && other.is_asleep && other.target == target &&
           apps_.at(other.host) == app;
  });
}

// Starts as many moves as it may, either of sleeping instances or of the others.
Refusable<void> Drain::start_moves(bool of_sleepers) {
  const int64_t limit =
      of_sleepers ? options_.parallel_asleep.value_or(task_->wiring().config().moves.max_sleeping_moves)
                  : options_.parallel;
  int64_t moving = std::ranges::count_if(instances_, [&](const DrainEntry& each) {
    return each.result == DrainResult::moving && each.is_asleep == of_sleepers;
  });
  std::set<AppName> postponed;
  for (DrainEntry& instance : instances_) {
    if (moving >= limit) break;
    if (instance.result != DrainResult::waiting || instance.is_asleep != of_sleepers ||
        postponed.contains(apps_.at(instance.host)))
      continue;
    if (awaits_first_probe(instance)) {
      postponed.insert(apps_.at(instance.host));
      continue;
    }
    if (!drain_may_continue(options_, instances_) || !TRY(start(instance))) break;
    if (instance.result == DrainResult::moving) ++moving;
  }
  return {};
}

Refusable<bool> Drain::advance() {
  for (DrainEntry& instance : instances_) {
    if (instance.result == DrainResult::moving) TRY(follow(instance));
  }
  TRY(update_who_sleeps());
  TRY(start_moves(/*of_sleepers=*/false));
  TRY(start_moves(/*of_sleepers=*/true));
  if (count(DrainResult::moving) > 0 ||
      (count(DrainResult::waiting) > 0 && drain_may_continue(options_, instances_)))
    return true;
  // Look again before ending, since an instance may have been on its way here when the box was cordoned.
  return find_instances();
}

}  // namespace rehome
