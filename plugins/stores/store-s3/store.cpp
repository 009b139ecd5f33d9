#include "plugins/stores/store-s3/store.h"

#include "plugins/stores/store-s3/old_versions.h"
#include "plugins/stores/store-s3/write_limit.h"

namespace rehome::s3 {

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
