#include "core/host/store_deadline.h"

#include <algorithm>

namespace rehome {

void StoreDeadline::set_silence_limit(std::optional<Duration> limit) {
  const Lock lock(mutex_);
  // What happened before the deadline was set does not count against it.
  if (!limit_) std::erase_if(stores_, [](const auto& entry) { return entry.second.calls == 0; });
  limit_ = limit;
}

bool StoreDeadline::is_set() const {
  const Lock lock(mutex_);
  return limit_.has_value();
}

void StoreDeadline::note_call(const std::string& store, Duration expected) {
  const Lock lock(mutex_);
  Store& called = stores_[store];
  if (called.calls++ == 0 && Clock::now() - called.last_end > 1s) called.silent_since.reset();
  const Clock::time_point due = Clock::now() + expected;
  called.silent_since = std::min(called.silent_since.value_or(due), due);
}

void StoreDeadline::note_end(const std::string& store, bool was_answered) {
  const Lock lock(mutex_);
  Store& called = stores_[store];
  --called.calls;
  const Clock::time_point now = called.last_end = Clock::now();
  if (!was_answered) {
    called.silent_since = std::min(called.silent_since.value_or(now), now);
  } else {
    called.silent_since = called.calls > 0 ? std::optional(now) : std::nullopt;
  }
}

std::optional<Duration> StoreDeadline::left_for(const Store& store) const {
  if (limit_ && store.is_given_up) return 0ms;
  if (!limit_ || !store.silent_since || store.calls == 0) return std::nullopt;
  return std::max(0ms, std::chrono::ceil<Duration>(*store.silent_since + *limit_ - Clock::now()));
}

std::optional<Duration> StoreDeadline::left(const std::string& store) const {
  const Lock lock(mutex_);
  const auto found = stores_.find(store);
  return found != stores_.end() ? left_for(found->second) : std::nullopt;
}

Duration StoreDeadline::longest_silence() const {
  const Lock lock(mutex_);
  Duration longest = 0ms;
  for (const auto& [url, store] : stores_) {
    if (store.silent_since && (store.is_given_up || store.calls > 0 || Clock::now() - store.last_end <= 1s))
      longest = std::max(longest, std::chrono::duration_cast<Duration>(Clock::now() - *store.silent_since));
  }
  return longest;
}

void StoreDeadline::give_up(const std::string& store) {
  const Lock lock(mutex_);
  stores_[store].is_given_up = true;
}

void StoreDeadline::begin_anew() {
  const Lock lock(mutex_);
  for (auto& [url, store] : stores_) {
    if (store.is_given_up) store = {store.calls};
  }
}

}  // namespace rehome
