#include "core/notify/metrics.h"

#include <algorithm>

#include "sdk/cpp/hooks/roles.h"

namespace rehome {

void MoveMetrics::see(const Record& record) {
  const bool is_moving = record.move && concerns(record.move->source, record.move->target);
  const bool has_moved = record.last && concerns(record.last->source, record.last->target);
  const Lock lock(mutex_);
  const bool is_known = seen_.contains(record.host);
  if (!is_known && !is_moving && !has_moved) return;
  Seen& seen = seen_[record.host];
  seen.state = is_moving ? record.state() : State::none;
  seen.is_stuck = is_moving && record.move->stuck;
  if (!has_moved) return;
  const LastMove& last = *record.last;
  if (std::exchange(seen.last, last.id) == last.id || (!is_known && last.ended_at < since_)) return;
  ++outcomes_.at(static_cast<size_t>(last.outcome));
  if (last.pause_ms) pauses_.observe(Duration(*last.pause_ms));
}

void MoveMetrics::expose(Exposition& metrics) const {
  const Lock lock(mutex_);
  metrics.gauge("moves", "Moves in flight, by state.");
  for (const std::string_view state : std::span(names_of<State>()).subspan(1)) {
    const auto is_in_it = [&](const auto& entry) { return name_of(entry.second.state) == state; };
    metrics.add(std::ranges::count_if(seen_, is_in_it), label("state", state));
  }
  metrics.gauge("moves_stuck", "Moves that need a person.")
      .add(std::ranges::count_if(seen_, [](const auto& entry) { return entry.second.is_stuck; }));
  metrics.counter("moves_ended_total", "Moves that have ended, by outcome.");
  for (size_t i = 0; i < outcomes_.size(); ++i)
    metrics.add(outcomes_.at(i), label("outcome", names_of<MoveOutcome>().at(i)));
  metrics.histogram("move_pause_seconds", "How long the app was down in each move that has ended.")
      .add(pauses_);
}

void EvictionGauge::see(const Record& record) {
  const Lock lock(mutex_);
  if (record.eviction && record.wish != Wish::deleted && (!box_ || box_ == record.holder)) {
    evicted_.insert(record.host);
  } else {
    evicted_.erase(record.host);
  }
}

void EvictionGauge::expose(Exposition& metrics) const {
  const Lock lock(mutex_);
  metrics.gauge("instances_evicted", "Instances whose only copy is in the store.").add(std::ssize(evicted_));
}

BoxGauges::BoxGauges(bool is_store_up) : is_store_up_(is_store_up) {
  for (const HookInfo* role : hooks::all_roles) unarmed_[role->name] = 0;
}

void BoxGauges::add_box(const std::vector<ServedHost>& hosts, int64_t unlisted_asleep,
                        const std::map<std::string, RoleState>& roles, int64_t pending_pages) {
  asleep_ += unlisted_asleep;
  for (const ServedHost& served : hosts) {
    int64_t& not_running = served.asleep ? asleep_ : stopped_;
    ++(served.running ? running_ : not_running);
    unhealthy_ += served.problem.empty() ? 0 : 1;
  }
  for (auto& [role, count] : unarmed_) count += roles.contains(role) && roles.at(role).armed ? 0 : 1;
  pending_pages_ += pending_pages;
}

void BoxGauges::expose(Exposition& metrics) const {
  metrics.gauge("store_up", "Whether the store answered when it was last asked.").add(is_store_up_ ? 1 : 0);
  metrics.gauge("instances", "Instances that no move holds, by whether their app runs or sleeps.");
  metrics.add(running_, label("state", "running"));
  metrics.add(asleep_, label("state", "asleep"));
  metrics.add(stopped_, label("state", "stopped"));
  metrics.gauge("instances_unhealthy", "Those of them that have a problem.").add(unhealthy_);
  metrics.gauge("pages_pending", "Pages that a pager has yet to take.").add(pending_pages_);
  metrics.gauge("roles_not_armed", "Boxes that have not armed the role.");
  for (const auto& [role, count] : unarmed_) metrics.add(count, label("role", role));
}

}  // namespace rehome
