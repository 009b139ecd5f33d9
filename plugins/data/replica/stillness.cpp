#include "plugins/data/replica/stillness.h"

#include <thread>

#include "plugins/data/replica/journal.h"

namespace rehome::replica {
namespace {

constexpr Duration patience_with_a_checkpoint = 500ms;
constexpr std::chrono::microseconds between_tries{100};
// The one that SQLite's readers come to last.
constexpr size_t last_slot = 4;

Result<bool> may_be_half_written(const Place& place, const std::vector<Path>& databases) {
  const std::optional<File> file = TRY(place.open());
  if (!file || TRY(has_hot_journal(place, databases))) return true;
  if (held_by_others(*file, database_lock::shared) != Held::exclusively) return false;
  // Without a WAL, the journal may be in the writer's memory.
  return !TRY(may_be_in_wal_mode(*file)) || !TRY(place.regular_file(wal_suffix));
}

}  // namespace

Result<std::optional<Freeze>> Freeze::take(const Place& place) {
  std::optional<File> shm = TRY(place.open(shm_suffix));
  if (!shm) return std::nullopt;
  for (const Deadline patience(patience_with_a_checkpoint); !patience.passed();) {
    if (std::optional<SharedLock> file = SharedLock::try_take(*shm, index_lock::backfill)) {
      std::optional<SharedLock> log = SharedLock::try_take(*shm, index_lock::reader(last_slot));
      if (log) return Freeze(std::move(*shm), std::move(*file), std::move(*log));
    }
    std::this_thread::sleep_for(between_tries);
  }
  return std::nullopt;
}

std::optional<Stamp> stamp_at_rest(const Place& place, const std::vector<Path>& databases) {
  const Time now = Time::now();
  const Result<Stamp> stamp = place.stamp();
  if (!stamp || !is_settled((*stamp)[0], now) || !is_settled((*stamp)[1], now)) return std::nullopt;
  if (may_be_half_written(place, databases).value_or(true)) return std::nullopt;
  return *stamp;
}

}  // namespace rehome::replica
