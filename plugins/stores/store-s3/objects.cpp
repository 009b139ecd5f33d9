#include "plugins/stores/store-s3/objects.h"

#include <set>

#include "plugins/lib/store/store_contract.h"
#include "sdk/cpp/base/ascii.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lane_keys.h"

namespace rehome::s3 {
namespace {

// This many bytes are buffered before the caller gets any. A small object that changes during an interrupted
// download can then be read again from its start.
constexpr size_t most_held_back = size_t{256} << 10U;

class Download {
 public:
  Download(Context& context, Bucket& bucket, const std::string& key, const Streams& output)
      : context_(context), bucket_(bucket), key_(key), output_(output), retries_(context, bucket) {}

  Result<std::string> run() {
    if (keys::is_in_lane(key_)) retries_.extend_for_segment();
    return retries_.run([this] { return attempt(); });
  }

 private:
  Result<std::string> attempt() {
    Request request{"GET", key_};
    if (received_ > 0) request.headers["range"] = text("bytes={}-", received_);
    const BodyReader reader{[this](const http::Response& head) { return begin(head); },
                            [this](std::string_view piece) { return take(piece); }};
    const Answer answer = TRY(bucket_.send(context_, request, &reader));
    if (answer.verdict == Verdict::absent && !has_given_) return "";
    if (answer.verdict != Verdict::done) return restart();
    if (size_ && received_ != *size_) return unexpected_reply(bucket_.location(), "it sent part of a range");
    TRY(give());
    return version_;
  }

  // The ETag is compared here and not by If-Match, which some servers ignore and others misread.
  Status begin(const http::Response& head) {
    if (shows_folder(head)) return {};
    const std::string version = version_in(head.header("etag"));
    if (version.empty()) return unexpected_reply(bucket_.location(), "it sent no ETag");
    if (received_ > 0 && version != version_) return restart();
    version_ = version;
    repeated_ = received_;
    size_.reset();
    if (head.status != 206) return {};
    const std::string range = head.header("content-range");
    repeated_ = 0;
    size_ = parse_digits(split_once(range, "/").second);
    if (size_ && range.starts_with(text("bytes {}-", received_))) return {};
    return unexpected_reply(bucket_.location(), "it sent another range than was asked for");
  }

  Status take(std::string_view piece) {
    const int64_t skipped = std::min(repeated_, static_cast<int64_t>(piece.size()));
    repeated_ -= skipped;
    piece.remove_prefix(static_cast<size_t>(skipped));
    received_ += static_cast<int64_t>(piece.size());
    if (received_ > farthest_) retries_.note_progress();
    farthest_ = std::max(farthest_, received_);
    held_ += piece;
    return has_given_ || held_.size() > most_held_back ? give() : Status();
  }

  Status give() {
    has_given_ = true;
    Status given = output_.write && !held_.empty() ? output_.write(held_) : Status();
    held_.clear();
    if (!given) given.error().outcome = Outcome::fail;
    return given;
  }

  Failure restart() {
    Failure changed = waiting(Code::unavailable, "{} changed while it was read from S3", key_);
    if (has_given_) changed.value().outcome = Outcome::fail;
    held_.clear();
    received_ = 0;
    return changed;
  }

  Context& context_;
  Bucket& bucket_;
  const std::string& key_;
  const Streams& output_;
  Retries retries_;
  std::string version_;
  std::optional<int64_t> size_;  // The object's size, if a ranged response has stated it.
  int64_t received_ = 0;
  int64_t farthest_ = 0;
  int64_t repeated_ = 0;  // Bytes to skip, because the server ignored the range and is sending them again.
  std::string held_;
  bool has_given_ = false;
};

}  // namespace

Result<std::string> get_object(Context& context, Bucket& bucket, const std::string& key,
                               const Streams& output) {
  return Download(context, bucket, key, output).run();
}

// This uses GET, because the 404 to a HEAD has no body to say whether the object or the bucket is missing.
Result<ObjectState> read_state_once(Context& context, Bucket& bucket, const std::string& key,
                                    const std::string& known) {
  Request request{"GET", key};
  const bool is_citable = !known.empty() && version_in(known) == known;
  if (is_citable) request.headers["if-none-match"] = text("\"{}\"", known);
  std::string bytes;
  const BodyReader reader{[&](const http::Response&) {
                            bytes.clear();
                            return Status();
                          },
                          [&](std::string_view piece) {
                            if (bytes.size() <= most_held_back) bytes += piece;
                            return Status();
                          }};
  const Answer answer = TRY(bucket.send(context, request, &reader));
  if (answer.verdict == Verdict::absent) return ObjectState{};
  if (answer.verdict == Verdict::unchanged && is_citable) return ObjectState{known};
  if (answer.version().empty()) return unexpected_reply(bucket.location(), "it sent no ETag");
  if (bytes.size() > most_held_back) bytes.clear();
  return ObjectState{answer.version(), answer.reply.header(write_header), std::move(bytes)};
}

Result<ObjectState> read_state(Context& context, Bucket& bucket, const std::string& key,
                               const std::string& known) {
  return Retries(context, bucket).run([&] { return read_state_once(context, bucket, key, known); });
}

namespace {

// Only a write of this size gets the longer retries. The segments of a live cut are mostly smaller, and a
// source whose app is stopped should soon learn that the store is down.
constexpr int64_t smallest_full_segment = int64_t{256} << 10U;

Failure conflict_over(const PutRequest& put) {
  if (put.condition == PutCondition::if_absent) return failure(Code::conflict, "{} exists already", put.key);
  return failure(Code::conflict, "{} has changed since it was read", put.key);
}

http::Headers headers_for(const PutRequest& put, const Quirks& dialect, const std::string& mark) {
  http::Headers headers{{"content-type", "application/octet-stream"}, {write_header, mark}};
  if (put.condition == PutCondition::if_absent) headers.emplace("if-none-match", "*");
  if (put.condition == PutCondition::if_match)
    headers["if-match"] = dialect.wants_bare_etags ? put.version : text("\"{}\"", put.version);
  return headers;
}

// A conditional write may be refused because an earlier copy of it succeeded: a retry's, or one that a load
// balancer repeated. The write's mark shows that, which comparing the bytes could not.
Result<std::string> resolve_refused_write(Context& context, Bucket& bucket, const PutRequest& put,
                                          const std::string& mark, bool was_retried) {
  const std::string& key = put.key;
  const Result<ObjectState> standing = read_state(context, bucket, key, "");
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
                               const Payload& payload, const Quirks& dialect) {
  if (put.condition == PutCondition::if_match) {
    if (put.version.empty() || version_in(put.version) != put.version) return conflict_over(put);
    // Only a removal between this read and the write could get past it, and rehome removes nothing that it
    // swaps.
    if (dialect.creates_on_match &&
        TRY(read_state(context, bucket, put.key, put.version)).version != put.version)
      return conflict_over(put);
  }
  const std::string mark = text("{}{}", bucket.limits_writes() ? limited_mark_prefix : "", random_hex(12));
  Request request{"PUT", put.key, headers_for(put, dialect, mark), {}, &payload};
  ObjectState standing;
  if (put.key == keys::serial && put.condition == PutCondition::always) {
    request.is_redundant = [&] {
      standing = read_state_once(context, bucket, put.key, "").value_or(ObjectState());
      return standing.write.starts_with(limited_mark_prefix);
    };
  }
  Retries retries(context, bucket, Retries::Effect::changes_store);
  if (payload.size() >= smallest_full_segment) retries.extend_for_segment();
  const Answer answer = TRY(retries.run([&]() -> Result<Answer> {
    Answer got = TRY(bucket.send(context, request));
    if (got.verdict == Verdict::redundant) return got;
    const bool makes_sense =
        got.verdict == Verdict::done ? !got.version().empty() : put.condition != PutCondition::always;
    if (makes_sense) return got;
    return unexpected_reply(bucket.location(), "it sent no ETag");
  }));

  if (answer.verdict == Verdict::done) return answer.version();
  if (answer.verdict == Verdict::redundant) return standing.version;
  if (answer.verdict == Verdict::not_implemented)
    return failure(Code::forbidden, "the store {} is for bulk data only: it has no conditional writes",
                   bucket.location());
  return resolve_refused_write(context, bucket, put, mark, retries.is_in_doubt());
}

Result<bool> remove_object(Context& context, Bucket& bucket, const std::string& key) {
  Retries retries(context, bucket, Retries::Effect::changes_store);
  const Answer answer = TRY(retries.run([&] { return bucket.send(context, {"DELETE", key}); }));
  return answer.reply.header("x-amz-delete-marker") == "true";
}

namespace {

struct Page {
  std::vector<ListedObject> objects;
  std::string next;  // The continuation token. Empty on the last page.
};

Result<Page> page_in(const Element& root, const Location& location, const std::string& prefix) {
  const std::string& truncated = root["IsTruncated"].text;
  Page page{.next = truncated == "true" ? root["NextContinuationToken"].text : ""};
  if (root.name != "ListBucketResult" || (truncated != "false" && page.next.empty()))
    return unexpected_reply(location, "a listing is malformed");
  const bool is_encoded = root["EncodingType"].text == "url";
  for (const Element& entry : root.children) {
    if (entry.name != "Contents") continue;
    std::string key = is_encoded ? percent_decode(entry["Key"].text) : entry["Key"].text;
    if (!key.starts_with(location.prefix + prefix) || !is_key(key.erase(0, location.prefix.size()))) continue;
    const std::optional<int64_t> size = parse_digits(entry["Size"].text);
    std::string stamp = version_in(entry["ETag"].text);
    if (!size || stamp.empty()) return unexpected_reply(location, "a listed object has no size or no ETag");
    page.objects.push_back({std::move(key), *size, std::move(stamp)});
    if (const Result<Time> modified = Time::parse(entry["LastModified"].text))
      page.objects.back().modified = *modified;
  }
  return page;
}

}  // namespace

Result<Listing> list_objects(Context& context, Bucket& bucket, const std::string& prefix) {
  const Location& location = bucket.location();
  Request request{
      .method = "GET",
      .query = {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", location.prefix + prefix}}};
  const auto read_page = [&]() -> Result<Page> {
    return page_in(parse_xml(TRY(bucket.send(context, request)).reply.body), location, prefix);
  };
  std::map<std::string, ListedObject> found;
  for (std::set<std::string> tokens;;) {
    const Page page = TRY(Retries(context, bucket).run(read_page));
    for (const ListedObject& object : page.objects) found[object.key] = object;
    if (page.next.empty()) break;
    if (!tokens.insert(page.next).second)
      return unexpected_reply(location, "a listing goes round in a circle");
    request.query["continuation-token"] = page.next;
  }
  Listing listing;
  for (auto& [key, object] : found) listing.objects.push_back(std::move(object));
  return listing;
}

}  // namespace rehome::s3
