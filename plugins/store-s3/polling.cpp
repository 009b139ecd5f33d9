#include "plugins/store-s3/polling.h"

#include <algorithm>

#include "sdk/model/keys.h"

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

}  // namespace

Result<Sighting> Poller::wait(Context& context, Bucket& bucket, const WaitRequest& request) {
  for (const Deadline timeout(request.timeout);;) {
    Sighting seen = TRY(look(context, bucket, request.key, request.version));
    if (seen.version != request.version || timeout.passed()) return seen;
    TRY(pause_for(context, std::min(interval_for(request), timeout.left())));
  }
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
