#include "plugins/stores/store-s3/writing.h"

#include "plugins/stores/store-s3/reading.h"
#include "plugins/stores/store-s3/retries.h"
#include "plugins/stores/store-s3/write_limit.h"
#include "sdk/internal/store/keys.h"

namespace rehome::s3 {
namespace {

// Those of a cut are mostly smaller, and a stopped source should soon learn that the store is down.
constexpr int64_t smallest_full_segment = int64_t{256} << 10U;

Failure conflict_over(const PutRequest& put) {
  if (put.condition == PutCondition::if_absent) return failure(Code::conflict, "{} exists already", put.key);
  return failure(Code::conflict, "{} has changed since it was read", put.key);
}

Headers headers_for(const PutRequest& put, const Dialect& dialect, const std::string& mark) {
  Headers headers{{"content-type", "application/octet-stream"}, {write_header, mark}};
  if (put.condition == PutCondition::if_absent) headers.emplace("if-none-match", "*");
  if (put.condition == PutCondition::if_match)
    headers["if-match"] = dialect.wants_bare_etags ? put.version : text("\"{}\"", put.version);
  return headers;
}

// A write that is refused may have met its own first try, which a load balancer may also have made. The mark
// tells, where equal bytes would not.
Result<std::string> settle(Context& context, Bucket& bucket, const PutRequest& put, const std::string& mark,
                           bool was_retried) {
  const std::string& key = put.key;
  const Result<Sighting> standing = look(context, bucket, key, "");
  if (standing && standing->write == mark) return standing->version;
  if (standing && !was_retried) return conflict_over(put);
  Failure doubt = standing
                      ? waiting(Code::unavailable, "S3 left a write of {} in doubt, and another stands", key)
                      : Failure(standing.error());
  doubt.value().outcome = Outcome::unknown;
  return doubt;
}

}  // namespace

Result<std::string> put_object(Context& context, Bucket& bucket, const PutRequest& put,
                               const Payload& payload, const Dialect& dialect) {
  if (put.condition == PutCondition::if_match) {
    if (put.version.empty() || version_in(put.version) != put.version) return conflict_over(put);
    // This leaves only a removal between the look and the write, and rehome removes nothing that it swaps.
    if (dialect.creates_on_match && TRY(look(context, bucket, put.key, put.version)).version != put.version)
      return conflict_over(put);
  }
  const std::string mark = text("{}{}", bucket.limits_writes() ? limited_mark_prefix : "", random_hex(12));
  Request request{"PUT", put.key, headers_for(put, dialect, mark), {}, &payload};
  Sighting standing;
  if (put.key == keys::serial && put.condition == PutCondition::always) {
    request.is_redundant = [&] {
      standing = look_once(context, bucket, put.key, "").value_or(Sighting());
      return standing.write.starts_with(limited_mark_prefix);
    };
  }
  Retries retries(context, bucket, Retries::Effect::changes_store);
  if (payload.size() >= smallest_full_segment) retries.persevere();
  const Answer answer = TRY(retries.run([&]() -> Result<Answer> {
    Answer got = TRY(bucket.ask(context, request));
    if (got.verdict == Verdict::redundant) return got;
    const bool makes_sense =
        got.verdict == Verdict::done ? !got.version().empty() : put.condition != PutCondition::always;
    if (makes_sense) return got;
    return senseless_reply(bucket.location(), "it sent no ETag");
  }));

  if (answer.verdict == Verdict::done) return answer.version();
  if (answer.verdict == Verdict::redundant) return standing.version;
  if (answer.verdict == Verdict::not_implemented)
    return failure(Code::forbidden, "the store {} is for bulk data only: it has no conditional writes",
                   bucket.location());
  return settle(context, bucket, put, mark, retries.is_in_doubt());
}

Result<bool> remove_object(Context& context, Bucket& bucket, const std::string& key) {
  Retries retries(context, bucket, Retries::Effect::changes_store);
  const Answer answer = TRY(retries.run([&] { return bucket.ask(context, {"DELETE", key}); }));
  return answer.reply.header("x-amz-delete-marker") == "true";
}

}  // namespace rehome::s3
