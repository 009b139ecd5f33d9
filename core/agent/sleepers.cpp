#include "core/agent/sleepers.h"

#include "core/host/wiring.h"
#include "sdk/cpp/hooks/sleep.h"

namespace rehome {

bool can_sleep(const Task& task, const App& app) {
  return app.sleep && task.is_wired(hooks::route_doze) && task.is_wired(hooks::wake);
}

std::string standby_config_of(const App& app) {
  // A string of this length needs no allocation.
  constexpr size_t digits = 15;
  const bool may_have_copy = app.replication || (app.sleep && app.sleep->evict_after);
  return may_have_copy
             ? sha256(to_json(encode(app.env)) + to_json(encode(app.selection))).str().substr(0, digits)
             : "";
}

ServedHost served_of(const HostName& host, const SleepNote& note) {
  return {
      .host = host, .bytes = note.bytes, .revision = note.revision, .problem = note.failure, .asleep = true};
}

bool SleeperCheck::operator()(const Task& task, const Sleeper& sleeper) {
  if (std::exchange(wiring_, task.wiring().serial()) != task.wiring().serial()) {
    configs_.clear();
    for (const auto& [name, app] : task.wiring().config().apps)
      configs_[app.name] = can_sleep(task, app) ? std::optional(standby_config_of(app)) : std::nullopt;
  }
  const auto config = configs_.find(sleeper.app);
  if (config == configs_.end() || !config->second) return true;
  const bool is_final = sleeper.phase == SleepPhase::settled || sleeper.phase == SleepPhase::evicted;
  return sleeper.revision && (!is_final || sleeper.copied_config != config->second);
}

void Sleepers::tally(const Sleeper& sleeper, int64_t change) {
  if (sleeper.is_awake) return;
  if (sleeper.has_standby_copy) with_standby_copy_ += change;
  counts_[sleeper.app] += change;
  if (counts_[sleeper.app] == 0) counts_.erase(sleeper.app);
}

std::optional<Sleeper> Sleepers::find(const HostName& host) const {
  const Lock lock(mutex_);
  const auto found = all_.find(host);
  return found != all_.end() ? std::optional(found->second) : std::nullopt;
}

bool Sleepers::contains(const HostName& host) const {
  const Lock lock(mutex_);
  const auto found = all_.find(host);
  return found != all_.end() && !found->second.is_awake;
}

int64_t Sleepers::count() const {
  const Lock lock(mutex_);
  int64_t total = 0;
  for (const auto& [app, count] : counts_) total += count;
  return total;
}

std::vector<HostName> Sleepers::select(const std::function<bool(const Sleeper&)>& wanted, size_t most) const {
  const Lock lock(mutex_);
  std::vector<HostName> hosts;
  for (auto next = all_.begin(); next != all_.end() && hosts.size() < most; ++next) {
    if (!next->second.is_awake && wanted(next->second)) hosts.push_back(next->first);
  }
  return hosts;
}

std::set<AppName> Sleepers::apps() const {
  const Lock lock(mutex_);
  std::set<AppName> names;
  for (const auto& [app, count] : counts_) names.insert(app);
  return names;
}

void Sleepers::add(const HostName& host, const AppName& app) {
  const Lock lock(mutex_);
  if (const auto [added, is_new] = all_.try_emplace(host, Sleeper{app}); is_new) tally(added->second, 1);
}

void Sleepers::set(const HostName& host, const AppName& app, const SleepNote& note) {
  add(host, app);
  change(host, [&](Sleeper& sleeper) {
    sleeper.app = app;
    sleeper.phase = note.phase;
    sleeper.revision = note.revision;
    sleeper.since = note.since;
    sleeper.copied_config = note.copied_config;
    sleeper.is_eviction_complete = note.is_eviction_complete;
    sleeper.has_standby_copy = note.copied_at.has_value();
    sleeper.is_awake = false;
    if (!note.failure.empty() && !sleeper.retry_at) sleeper.retry_at = Time::now();
  });
}

void Sleepers::change(const HostName& host, const std::function<void(Sleeper&)>& edit) {
  const Lock lock(mutex_);
  const auto found = all_.find(host);
  if (found == all_.end()) return;
  tally(found->second, -1);
  edit(found->second);
  tally(found->second, 1);
}

bool Sleepers::remove(const HostName& host) {
  const Lock lock(mutex_);
  const auto removed = all_.extract(host);
  if (removed) tally(removed.mapped(), -1);
  return !removed.empty();
}

void Sleepers::announce(const HostName& host) {
  const Lock lock(mutex_);
  changes_.insert(host);
  main_loop_.wake();
}

std::set<HostName> Sleepers::take_changes() {
  const Lock lock(mutex_);
  return std::exchange(changes_, {});
}

}  // namespace rehome
