#include "plugins/stores/store-s3/store.h"

#include <algorithm>
#include "plugins/stores/store-s3/bucket.h"
#include "plugins/stores/store-s3/probe.h"
#include "sdk/cpp/base/ascii.h"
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

Result<StoreFindings> Store::probe(Context& context, Purpose purpose) {
  const Conduct conduct = TRY(remember(probe_conduct(context, bucket_, purpose)));
  if (purpose == Purpose::swaps) save_conduct(context, bucket_, conduct);
  StoreFindings findings{conduct.broken_conditions};
  if (conduct.limits_writes) findings.write_interval = key_write_interval;
  if (conduct.keeps_versions) {
    has_noted_versions_ = true;
    if (const std::optional<std::string> note = note_on_old_versions(context, bucket_))
      findings.notes.push_back(*note);
  }
  return findings;
}

Result<std::string> Store::put(Context& context, const PutRequest& request, const Payload& payload) {
  if (request.condition == PutCondition::always) return put_object(context, bucket_, request, payload, {});
  const Conduct conduct = TRY(known_conduct(context));
  if (!conduct.broken_conditions.empty()) {
    return failure(Code::forbidden, "the store {} is for bulk data only: {}", bucket_.location(),
                   join(conduct.broken_conditions, ", and "));
  }
  Dialect dialect = conduct.dialect;
  // The look that would come first has just been taken.
  if (recent_.has(request.key, request.version)) dialect.creates_on_match = false;
  std::string version = TRY(put_object(context, bucket_, request, payload, dialect));
  recent_.note(request.key, version);
  return version;
}

Result<std::string> Store::get(Context& context, const std::string& key, const Streams& output) {
  std::string version = TRY(get_object(context, bucket_, key, output));
  recent_.note(key, version);
  return version;
}

Result<std::string> Store::wait(Context& context, const WaitRequest& request, const Streams& output) {
  const Sighting seen = TRY(poller_.wait(context, bucket_, request));
  recent_.note(request.key, seen.version);
  if (seen.version != request.version && output.write && !seen.bytes.empty()) TRY(output.write(seen.bytes));
  return seen.version;
}

// Versioning may have been turned on since the probe, or the bucket may be another region's.
Status Store::remove(Context& context, const std::string& key) {
  recent_.note(key, "");
  if (TRY(remove_object(context, bucket_, key)) && !has_noted_versions_.exchange(true)) {
    if (const std::optional<std::string> note = note_on_old_versions(context, bucket_))
      context.log(Level::warning, *note);
  }
  return {};
}

Result<Conduct> Store::remember(Result<Conduct> conduct) {
  // Whatever became of the probe's writes, none was the caller's.
  if (!conduct)
    return caused_by(waiting(conduct.error().code, "{}", conduct.error().reason), conduct.error().cause);
  if (conduct->limits_writes) bucket_.note_write_limit();
  const std::lock_guard lock(mutex_);
  if (conduct->has_tried_conditions) conduct_ = *conduct;
  return conduct;
}

Result<Conduct> Store::known_conduct(Context& context) {
  if (const std::lock_guard lock(mutex_); conduct_) return *conduct_;
  return remember(recall_or_probe_conduct(context, bucket_));
}

}  // namespace rehome::s3
