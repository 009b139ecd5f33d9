#include "core/tools/operations/recovery.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "core/tools/operations/drain.h"
#include "core/tools/operations/store_move_api.h"

namespace rehome {
namespace {

// Every step of every relocation counts as a change in the store, so each looks at its own no more often.
constexpr Duration shortest_look_interval = 200ms;
constexpr Duration longest_look_interval = 500ms;

// Calls `work` with each index below `count`, on up to `threads` threads.
void for_each_in_parallel(size_t count, int64_t threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> pool;
  for (size_t i = 0; i < std::min(count, static_cast<size_t>(threads)); ++i) {
    pool.emplace_back([&] {
      for (size_t index = next++; index < count; index = next++) work(index);
    });
  }
}

void end_as(RecoveryResult result, const std::string& reason, RecoveryEntry& entry) {
  entry.result = result;
  entry.reason = reason;
}

// Returns the entry of an instance that a recovery from `box` concerns, or nothing. An ordinary move needs
// its own way past a dead box, which may keep writes that the standby copy lacks.
std::optional<RecoveryEntry> entry_for(const Record& record, const std::optional<BoxName>& box) {
  if (!record.move) {
    if (box && record.holder != *box) return std::nullopt;
    return RecoveryEntry{.host = record.host, .source = record.holder};
  }
  const Move& move = *record.move;
  if (box && move.source != *box && move.target != *box) return std::nullopt;
  RecoveryEntry entry{record.host, RecoveryResult::recovering, move.source, move.target, move.id};
  entry.copied_at = move.copied_at;
  entry.evicted = move.from_eviction;
  if (move.copied_at && (!box || move.source == *box)) return entry;
  const char* flag = move.source == box ? "--source-lost" : "--target-lost";
  end_as(RecoveryResult::refused,
         text("it is in a move from {} to {}; end that with `rehome move resolve {} {}`, and give this again",
              move.source, move.target, record.host, box ? flag : "--help"),
         entry);
  return entry;
}

// Counts an instance that will go to `box`, since its fleet entry shows an arrival only later.
void book_place(FleetEntry& box, const HostName& host, const AppName& app, int64_t bytes) {
  box.hosts.push_back({host});
  for (FleetApp& each : box.apps) {
    each.free_bytes -= bytes;
    if (each.name == app && each.places_left && --*each.places_left <= 0) each.filled_by.push_back(host);
  }
}

// What SQLite's check has found does not hold a relocation up, but the operator should hear of it.
void note_database_findings(const View& view, RecoveryEntry& entry) {
  for (const ItemView& item : view.items) {
    if (item.id == items::db.id && item.status == ItemStatus::ok) entry.reason = item.detail;
  }
}

void record_relocation_end(const View& view, RecoveryEntry& entry) {
  const bool is_last = view.last && view.last->id == entry.move;
  if (is_last) entry.stubs = view.last->stubs;
  if (view.holder == entry.source) {
    end_as(RecoveryResult::back, is_last ? view.last->reason : "its relocation was aborted", entry);
  } else if (view.serving == Serving::unhealthy) {
    end_as(RecoveryResult::unhealthy, view.problem, entry);
  } else {
    entry.result = RecoveryResult::recovered;
  }
}

// Returns a string that changes whenever the relocation gets further.
std::string progress_stamp(const View& view) {
  return text("{} {} {}", view.state, view.waiting, view.progress ? view.progress->bytes : 0);
}

// Returns why the relocation needs an operator, or "". `unchanged_for` is how long it has shown no progress.
std::string why_held_up(const View& view, Duration unchanged_for, const Config& config) {
  if (view.stuck) return *view.stuck;
  const Duration patience =
      view.serving == Serving::unknown ? config.moves.heartbeat * 3 / 2 : config.moves.deadlines.cut;
  if (!view.failed && unchanged_for < patience) return "";
  return view.waiting.empty() ? "it does not go on" : view.waiting;
}

}  // namespace

// One of the `parallel` places. An instance gives it up once its data has landed, so that the next need not
// wait for its app to start and to soak.
class Recovery::LandingSlot {
 public:
  explicit LandingSlot(std::counting_semaphore<>& slots) : slots_(&slots) {
    while (!slots.try_acquire()) std::this_thread::sleep_for(50ms);
  }
  LandingSlot(const LandingSlot&) = delete;
  LandingSlot& operator=(const LandingSlot&) = delete;
  ~LandingSlot() { release(); }

  void release() {
    if (slots_ != nullptr) std::exchange(slots_, nullptr)->release();
  }

 private:
  std::counting_semaphore<>* slots_;
};

Refusable<std::vector<Recovery::Candidate>> Recovery::find_candidates(const Fleet& fleet) const {
  std::vector<Candidate> found;
  const auto add_refused = [&](const HostName& host, const std::string& reason) {
    found.push_back({{.host = host, .result = RecoveryResult::refused, .reason = reason}});
  };
  for (const HostName& host : options_.hosts) {
    const Refusable<Record> record = read_instance(task_, host);
    if (!record && record.error().code == RefusalCode::store_unavailable)
      return tl::unexpected(record.error());
    if (record) found.push_back({entry_for(*record, std::nullopt).value(), *record});
    if (!record) add_refused(host, record.error().error);
  }
  if (!options_.box) return found;

  std::vector<HostName> unreadable;
  for (const Record& record : TRY(read_instances(task_, &unreadable))) {
    if (const std::optional<RecoveryEntry> entry = entry_for(record, options_.box))
      found.push_back({*entry, record});
  }
  // A box that was forgotten has no entry, and may still hold instances.
  const FleetEntry* dead = fleet.find(*options_.box);
  for (const HostName& host : unreadable) {
    if (dead == nullptr || dead->served(host) != nullptr) add_refused(host, "its record is unreadable");
  }
  if (found.empty() && dead == nullptr)
    return refuse(RefusalCode::not_found, "there is no box {}; see `rehome box list`", *options_.box);
  return found;
}

void Recovery::find_copy(Candidate& candidate) const {
  RecoveryEntry& entry = candidate.entry;
  if (entry.result != RecoveryResult::waiting) return;
  const Refusable<StandbySummary> copy = find_copy_to_relocate(task_, candidate.record.value());
  if (copy) {
    candidate.copy = *copy;
    entry.bytes = copy->bytes;
    entry.copied_at = copy->at;
    entry.copied_on = copy->box;
    entry.evicted = candidate.record->eviction.has_value();
  } else if (copy.error().code == RefusalCode::no_copy) {
    end_as(RecoveryResult::no_copy, text("it has no standby copy, so it stays on {}", *entry.source), entry);
  } else {
    end_as(RecoveryResult::refused, copy.error().error, entry);
  }
}

// Each instance goes to the box with the fewest instances that the start gate accepts for it. That spreads
// both the work of landing and the load afterwards.
Refusable<void> Recovery::place_all(std::vector<Candidate>& candidates,
                                    const std::vector<BoxName>& targets) const {
  if (candidates.empty() || !candidates.front().copy) return {};
  StartEvidence evidence = TRY(gather_for_start(task_, task_.wiring().config(), *candidates.front().record,
                                                Mode::offline, {.box = targets.front().str()}));
  const auto load_of = [&](const BoxName& box) {
    const FleetEntry* entry = evidence.fleet.find(box);
    return entry != nullptr ? entry->hosts.size() : 0;
  };
  for (Candidate& each : candidates) {
    if (!each.copy) continue;
    evidence.record = each.record.value();
    std::vector<BoxName> preferred = targets;
    std::ranges::stable_sort(preferred, {}, load_of);
    std::vector<std::string> reasons;
    for (const BoxName& box : preferred) {
      evidence.destination = {.box = box.str(), .allow_upgrade = options_.allow_upgrade};
      Refusable<Relocation> relocation = relocation_from(evidence, *each.copy, options_.by);
      if (relocation) {
        book_place(evidence.fleet.boxes.at(box), each.entry.host, evidence.record.app, each.entry.bytes);
        each.entry.target = box;
        each.entry.stubs = relocation->move.stubs;
        each.relocation = std::move(*relocation);
        break;
      }
      if (std::ranges::count(reasons, relocation.error().error) == 0)
        reasons.push_back(relocation.error().error);
    }
    if (!each.relocation) end_as(RecoveryResult::refused, join(reasons, ". And "), each.entry);
  }
  return {};
}

Refusable<void> Recovery::plan() {
  const Fleet fleet = TRY(read_fleet(task_));
  if (options_.box && std::ranges::count(options_.destinations, options_.box->str()) > 0)
    return refuse(RefusalCode::already_there, "box {} cannot be recovered to itself", *options_.box);
  const std::vector<BoxName> targets =
      TRY(drain_targets({options_.box.value_or(BoxName()), options_.destinations}, fleet));
  planned_ = TRY(find_candidates(fleet));
  for_each_in_parallel(planned_.size(), options_.parallel,
                       [this](size_t index) { find_copy(planned_[index]); });

  // Place the largest first, while the targets have the most room. Then land the smallest first, so that most
  // instances serve soon.
  const auto size_of = [](const Candidate& each) { return each.copy ? each.copy->bytes : -1; };
  std::ranges::stable_sort(planned_, std::greater(), size_of);
  TRY(place_all(planned_, targets));
  std::ranges::stable_sort(planned_, {}, size_of);

  for (const Candidate& each : planned_) {
    if (!each.relocation || dead_boxes_.contains(*each.entry.source)) continue;
    dead_boxes_[*each.entry.source] = TRY(read_last_heartbeat(task_, *each.entry.source));
  }
  const Lock lock(mutex_);
  for (const Candidate& each : planned_) entries_.push_back(each.entry);
  return {};
}

std::vector<RecoveryEntry> Recovery::instances() const {
  const Lock lock(mutex_);
  return entries_;
}

void Recovery::publish(size_t index, const RecoveryEntry& entry) {
  const Lock lock(mutex_);
  entries_[index] = entry;
}

void Recovery::run(const std::stop_token& stop) {
  for_each_in_parallel(planned_.size(), 2 * options_.parallel, [&](size_t index) { recover(index, stop); });
}

void Recovery::recover(size_t index, const std::stop_token& stop) {
  RecoveryEntry entry = planned_[index].entry;
  if (entry.has_ended()) return;
  LandingSlot slot(landing_slots_);
  if (stop.stop_requested()) return;
  if (const std::optional<Relocation>& relocation = planned_[index].relocation) {
    // The box is checked again for each instance, since it may come back during a long recovery.
    const Refusable<Record> begun =
        check_box_is_dead(task_, dead_boxes_.at(relocation->record.holder)).and_then([&] {
          return begin_relocation(task_, *relocation);
        });
    if (!begun) {
      end_as(RecoveryResult::refused, begun.error().error, entry);
      return publish(index, entry);
    }
    entry.result = RecoveryResult::recovering;
    entry.move = relocation->move.id;
    publish(index, entry);
  }
  follow(entry, slot, stop);
  if (entry.result == RecoveryResult::recovered || entry.result == RecoveryResult::unhealthy)
    remove_relocation_seal(task_, entry.host, entry.move.value());
  publish(index, entry);
}

// Gives each verb as its gate opens, until the relocation has ended or needs an operator.
void Recovery::follow(RecoveryEntry& entry, LandingSlot& slot, const std::stop_token& stop) const {
  const Config& config = task_.wiring().config();
  StoreMoveApi api(task_, options_.by);
  std::string shown;
  Stopwatch unchanged;
  while (!stop.stop_requested()) {
    const Deadline next_look(shortest_look_interval);
    const Refusable<View> view = api.status(entry.host);
    if (view) {
      if (view->id != entry.move) return record_relocation_end(*view, entry);
      note_database_findings(*view, entry);
      if (properties(view->state).is_committed()) slot.release();
      const std::string now = progress_stamp(*view);
      if (std::exchange(shown, now) != now) unchanged = {};
      if (const std::string why = why_held_up(*view, unchanged.elapsed(), config); !why.empty())
        return end_as(RecoveryResult::held_up, why, entry);
      const std::optional<Verb> verb = view->waiting.empty() ? verb_to_give(*view) : std::nullopt;
      if (verb && api.give(entry.host, *verb)) continue;
    } else if (view.error().code != RefusalCode::store_unavailable ||
               unchanged.elapsed() >= config.moves.deadlines.cut) {
      return end_as(RecoveryResult::held_up, view.error().error, entry);
    }
    api.await_change(longest_look_interval);
    std::this_thread::sleep_for(next_look.left());
  }
}

}  // namespace rehome
