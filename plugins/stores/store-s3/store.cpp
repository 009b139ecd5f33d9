#include "plugins/stores/store-s3/store.h"

#include <algorithm>

#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/store/keys.h"

namespace rehome::s3 {
namespace {

// A record is waited for only in a cut, when every millisecond is part of the pause.
constexpr Duration interval_in_a_cut = 5ms;
constexpr Duration shortest_interval = 25ms;
constexpr Duration longest_interval = 2s;
// The interval is the time since the last change, divided by this.
constexpr int quiet_divisor = 4;
// The interval is at most the caller's timeout divided by this, since a short timeout means a hurry.
constexpr int timeout_divisor = 15;
// How often `serial` seems to change while it cannot be rewritten. version_in accepts no ETag with a comma.
constexpr Duration tick_interval = 150ms;
constexpr std::string_view tick_separator = ",";

constexpr Duration recent_version_life = 3s;
constexpr size_t most_recent_versions = 1024;

}  // namespace

void RecentVersions::note(const std::string& key, const std::string& version) {
  const Lock lock(mutex_);
  if (seen_.size() >= most_recent_versions) seen_.clear();
  seen_[key] = {version, Deadline(recent_version_life)};
}

bool RecentVersions::has(const std::string& key, const std::string& version) const {
  const Lock lock(mutex_);
  const auto found = seen_.find(key);
  return found != seen_.end() && found->second.version == version && !found->second.fresh.passed();
}

Result<ObjectState> Poller::wait(Context& context, Bucket& bucket, const WaitRequest& request) {
  const std::string known(split_once(request.version, tick_separator).first);
  for (const Deadline timeout(request.timeout);;) {
    ObjectState seen = TRY(read_state(context, bucket, request.key, known));
    if (request.key == keys::serial) seen.version = version_to_show(seen);
    if (seen.version != request.version || timeout.passed()) return seen;
    TRY(pause_for(context, std::min(interval_for(request), timeout.left())));
  }
}

std::string Poller::version_to_show(const ObjectState& seen) {
  const Lock lock(mutex_);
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
  const Lock lock(mutex_);
  const Seen now{request.version, Clock::now()};
  Seen& seen = seen_.try_emplace(request.key, now).first->second;
  if (seen.version != now.version) seen = now;
  const auto quiet = std::chrono::duration_cast<Duration>(now.since - seen.since);
  const Duration longest =
      std::clamp(request.timeout / timeout_divisor, 2 * shortest_interval, longest_interval);
  return std::clamp(quiet / quiet_divisor, shortest_interval, longest);
}

Result<StoreFindings> Store::probe(Context& context, Purpose purpose) {
  const ServerTraits traits = TRY(remember(probe_server(context, bucket_, purpose)));
  if (purpose == Purpose::swaps) save_traits(context, bucket_, traits);
  StoreFindings findings{traits.broken_conditions};
  if (traits.limits_writes) findings.write_interval = key_write_interval;
  if (traits.keeps_versions) {
    has_noted_versions_ = true;
    if (const std::optional<std::string> note = note_on_old_versions(context, bucket_))
      findings.notes.push_back(*note);
  }
  return findings;
}

Result<std::string> Store::put(Context& context, const PutRequest& request, const Payload& payload) {
  if (request.condition == PutCondition::always) return put_object(context, bucket_, request, payload, {});
  const ServerTraits traits = TRY(known_traits(context));
  if (!traits.broken_conditions.empty()) {
    return failure(Code::forbidden, "the store {} is for bulk data only: {}", bucket_.location(),
                   join(traits.broken_conditions, ", and "));
  }
  Quirks dialect = traits.dialect;
  // This version has just been seen, so put_object need not read the key first.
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
  const ObjectState seen = TRY(poller_.wait(context, bucket_, request));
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

Result<ServerTraits> Store::remember(Result<ServerTraits> traits) {
  // The outcome is wait even if a write of the probe is in doubt, since the caller's own write was not sent.
  if (!traits)
    return caused_by(waiting(traits.error().code, "{}", traits.error().reason), traits.error().cause);
  if (traits->limits_writes) bucket_.note_write_limit();
  const Lock lock(mutex_);
  if (traits->has_tried_conditions) traits_ = *traits;
  return traits;
}

Result<ServerTraits> Store::known_traits(Context& context) {
  if (const Lock lock(mutex_); traits_) return *traits_;
  return remember(load_or_probe_traits(context, bucket_));
}

}  // namespace rehome::s3
