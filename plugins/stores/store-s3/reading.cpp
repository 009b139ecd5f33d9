#include "plugins/stores/store-s3/reading.h"

#include "plugins/stores/store-s3/retries.h"
#include "plugins/stores/store-s3/words.h"

namespace rehome::s3 {
namespace {

// So much is held back from the caller, so that a small object which changes under a cut transfer can still
// be read from its start.
constexpr size_t most_held_back = size_t{256} << 10U;

class Download {
 public:
  Download(Context& context, Bucket& bucket, const std::string& key, const Streams& output)
      : context_(context), bucket_(bucket), key_(key), output_(output), retries_(context, bucket) {}

  Result<std::string> run() {
    if (key_.starts_with("lanes/")) retries_.persevere();
    return retries_.run([this] { return attempt(); });
  }

 private:
  Result<std::string> attempt() {
    Request request{"GET", key_};
    if (received_ > 0) request.headers["range"] = text("bytes={}-", received_);
    const BodyReader reader{[this](const Reply& head) { return begin(head); },
                            [this](std::string_view piece) { return take(piece); }};
    const Answer answer = TRY(bucket_.ask(context_, request, &reader));
    if (answer.verdict == Verdict::absent && !has_given_) return "";
    if (answer.verdict != Verdict::done) return start_anew();
    if (size_ && received_ != *size_) return senseless_reply(bucket_.location(), "it sent part of a range");
    TRY(give());
    return version_;
  }

  // The ETag is compared here and not by If-Match, which some servers ignore and others misread.
  Status begin(const Reply& head) {
    if (shows_folder(head)) return {};
    const std::string version = version_in(head.header("etag"));
    if (version.empty()) return senseless_reply(bucket_.location(), "it sent no ETag");
    if (received_ > 0 && version != version_) return start_anew();
    version_ = version;
    repeated_ = received_;
    size_.reset();
    if (head.status != 206) return {};
    const std::string range = head.header("content-range");
    repeated_ = 0;
    size_ = count_in(cut(range, "/").second);
    if (size_ && range.starts_with(text("bytes {}-", received_))) return {};
    return senseless_reply(bucket_.location(), "it sent another range than was asked for");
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

  Failure start_anew() {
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
  std::optional<int64_t> size_;  // As a ranged reply states it.
  int64_t received_ = 0;
  int64_t farthest_ = 0;
  int64_t repeated_ = 0;  // What is still to come again from a server that ignored the range.
  std::string held_;
  bool has_given_ = false;
};

}  // namespace

Result<std::string> get_object(Context& context, Bucket& bucket, const std::string& key,
                               const Streams& output) {
  return Download(context, bucket, key, output).run();
}

// Not HEAD, whose 404 has no body to say whether it is the object or the bucket that is missing.
Result<Sighting> look_once(Context& context, Bucket& bucket, const std::string& key,
                           const std::string& known) {
  Request request{"GET", key};
  const bool is_citable = !known.empty() && version_in(known) == known;
  if (is_citable) request.headers["if-none-match"] = text("\"{}\"", known);
  std::string bytes;
  const BodyReader reader{[&](const Reply&) {
                            bytes.clear();
                            return Status();
                          },
                          [&](std::string_view piece) {
                            if (bytes.size() <= most_held_back) bytes += piece;
                            return Status();
                          }};
  const Answer answer = TRY(bucket.ask(context, request, &reader));
  if (answer.verdict == Verdict::absent) return Sighting{};
  if (answer.verdict == Verdict::unchanged && is_citable) return Sighting{known};
  if (answer.version().empty()) return senseless_reply(bucket.location(), "it sent no ETag");
  if (bytes.size() > most_held_back) bytes.clear();
  return Sighting{answer.version(), answer.reply.header(write_header), std::move(bytes)};
}

Result<Sighting> look(Context& context, Bucket& bucket, const std::string& key, const std::string& known) {
  return Retries(context, bucket).run([&] { return look_once(context, bucket, key, known); });
}

}  // namespace rehome::s3
