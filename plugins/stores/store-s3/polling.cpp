#include "plugins/stores/store-s3/polling.h"

#include <algorithm>

#include "plugins/stores/store-s3/words.h"
#include "plugins/stores/store-s3/write_limit.h"
#include "sdk/internal/store/keys.h"

namespace rehome::s3 {
namespace {

// A record is waited for only in a cut, when every millisecond is part of the pause.
constexpr Duration interval_in_a_cut = 5ms;
constexpr Duration shortest_interval = 25ms;
constexpr Duration longest_interval = 2s;
// A change is noticed within this part of the quiet that went before it.
constexpr int part_of_the_quiet = 4;
// A caller with a short timeout is in more of a hurry.
constexpr int part_of_the_timeout = 15;
// How often a serial that cannot be rewritten yet seems to change. No ETag that is cited has a comma.
constexpr Duration tick_interval = 150ms;
constexpr std::string_view tick_separator = ",";

}  // namespace

Result<Sighting> Poller::wait(Context& context, Bucket& bucket, const WaitRequest& request) {
  const std::string known(cut(request.version, tick_separator).first);
  for (const Deadline timeout(request.timeout);;) {
    Sighting seen = TRY(look(context, bucket, request.key, known));
    if (request.key == keys::serial) seen.version = version_to_show(seen);
    if (seen.version != request.version || timeout.passed()) return seen;
    TRY(pause_for(context, std::min(interval_for(request), timeout.left())));
  }
}

std::string Poller::version_to_show(const Sighting& seen) {
  const std::lock_guard lock(mutex_);
  if (seen.write.starts_with(limited_mark_prefix) &&
      std::exchange(limited_serial_, seen.version) != seen.version)
    since_limited_serial_ = {};
  if (seen.version.empty() || seen.version != limited_serial_) return seen.version;
  constexpr int64_t last_tick = key_write_interval / tick_interval + 2;
  return text("{}{}{}", seen.version, tick_separator,
              std::min<int64_t>(since_limited_serial_.elapsed() / tick_interval, last_tick));
}

Duration Poller::interval_for(const WaitRequest& request) {
  if (request.key.starts_with(keys::records)) return interval_in_a_cut;
  const std::lock_guard lock(mutex_);
  const Seen now{request.version, Clock::now()};
  Seen& seen = seen_.try_emplace(request.key, now).first->second;
  if (seen.version != now.version) seen = now;
  const auto quiet = std::chrono::duration_cast<Duration>(now.since - seen.since);
  const Duration longest =
      std::clamp(request.timeout / part_of_the_timeout, 2 * shortest_interval, longest_interval);
  return std::clamp(quiet / part_of_the_quiet, shortest_interval, longest);
}

}  // namespace rehome::s3
