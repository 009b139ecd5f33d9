#include "plugins/stores/store-s3/bucket.h"

#include <thread>

#include "sdk/cpp/types/box.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lane_keys.h"

namespace rehome::s3 {
namespace {

constexpr size_t most_idle_connections = 16;
// How late a pause may notice a cancellation.
constexpr Duration cancellation_lag = 40ms;
// Two other boxes may be ahead in the queue for a key.
constexpr Duration longest_wait_for_key = 3 * key_write_interval;
// In a cut, the wait for the record's key is part of the pause.
constexpr Duration between_limited_writes = 50ms;

// Each segment is written once. A 429 for one is about the load, and is left to the caller's growing pauses.
bool may_meet_write_limit(const Request& request) {
  return request.method == "DELETE" || (request.method == "PUT" && !keys::is_in_lane(request.key));
}

// A body that only the end of the connection ends cannot be told from one that was cut short.
bool states_length(const http::Response& head) {
  return head.status == 204 || ascii_lower(head.header("transfer-encoding")) == "chunked" ||
         parse_digits(head.header("content-length"));
}

}  // namespace

Bucket::Bucket(Location location, const Access& access)
    : location_(std::move(location)),
      access_(access),
      keys_(access.keys),
      client_(
          location_.server(),
          {.ca_file = access.ca_file, .uses_proxy = true, .max_idle_connections = most_idle_connections}) {}

Result<http::Response> Bucket::exchange(Context& context, http::Request message, const Payload* payload,
                                        const BodyReader* reader) {
  // The client's callbacks can only ask it to stop, so the reason is kept here.
  std::optional<Error> error;
  const auto succeeded = [&](const auto& result) {
    if (!result) error = result.error();
    return result.has_value();
  };
  message.headers.insert(
      {{"user-agent", text("rehome/{}", release_version())}, {"accept-encoding", "identity"}});
  if (payload != nullptr) {
    message.body = {payload->size(), [&, read = payload->reader()] {
                      const Result<std::string_view> piece = read();
                      return succeeded(piece) ? *piece : std::string_view();
                    }};
  }
  message.on_head = [&](const http::Response& head) {
    if (head.is_success() && !states_length(head)) {
      error = error_of_fault({http::Fault::Kind::not_http, "its reply does not state its length"});
      return http::BodyUse::cancel;
    }
    if (reader == nullptr || !head.is_success()) return http::BodyUse::collect;
    return succeeded(reader->begin(head)) ? http::BodyUse::stream : http::BodyUse::cancel;
  };
  message.on_body = [&](std::string_view piece) { return succeeded(reader->take(piece)); };

  http::Exchange done = client_.send(
      message, {access_.timeout, access_.timeout, [&] { return !succeeded(context.check_not_cancelled()); }});
  if (!done.fault) return std::move(done.response);
  if (!error) error = error_of_fault(*done.fault);
  if (done.may_have_been_sent && error->outcome == Outcome::wait) error->outcome = Outcome::unknown;
  return Failure(*error);
}

Error Bucket::error_of_fault(const http::Fault& fault) const {
  using Kind = http::Fault::Kind;
  const auto untrusted = [&](const char* why) {
    return failure(Code::unavailable, "the certificate of the S3 server {} is not trusted; {}",
                   location_.server(), why);
  };
  Failure failed = waiting(Code::unavailable, "the S3 server {} is out of reach", location_.server());
  if (fault.kind == Kind::bad_ca_file)
    failed = failure(Code::unavailable, "cannot read certificates from {}", access_.ca_file);
  if (fault.kind == Kind::untrusted)
    failed = untrusted("name its authority in AWS_CA_BUNDLE, or in store-s3's ca_file");
  if (fault.kind == Kind::wrong_host) failed = untrusted("it is for another host");
  if (fault.kind == Kind::expired)
    failed = untrusted("by this box's clock it has expired, or is not valid yet");
  return caused_by(failed, fault.cause).value();
}

Result<Answer> Bucket::send(Context& context, const Request& request, const BodyReader* reader) {
  const Credentials keys = TRY(keys_.current(context));
  const Time now = context.now();
  const http::Request message = sign(request, location_, keys, now);
  http::Response reply = TRY(exchange(context, message, request.payload, reader));
  // A write that got 429 had no effect, and says nothing against the store's health.
  const bool may_be_limited = may_meet_write_limit(request);
  for (const Deadline patience(longest_wait_for_key);
       may_be_limited && reply.status == 429 && !patience.passed();) {
    ++limited_writes_;
    if (request.is_redundant && request.is_redundant()) return Answer{Verdict::redundant};
    TRY(pause_for(context, between_limited_writes));
    reply = TRY(exchange(context, message, request.payload, reader));
  }

  // A policy's denial says nothing against the keys.
  const bool is_refusal = reply.status == 400 || reply.status == 401 || reply.status == 403;
  if (is_refusal && reply.body.find("<Code>AccessDenied<") == std::string::npos) keys_.note_rejection();
  Result<Answer> answer = interpret(std::move(reply), {request, location_, keys, now});
  if (answer) is_down_ = false;
  return answer;
}

namespace {

constexpr Duration first_pause = 20ms;
constexpr int segment_retry_factor = 10;
constexpr int most_doublings = 6;

// Returns between half of the full pause and all of it.
Duration jittered_pause(int failures) {
  const Duration full = first_pause * (1 << std::min(failures, most_doublings));
  const auto chance = static_cast<unsigned char>(random_bytes(1).front());
  return full / 2 + full * chance / 510;
}

}  // namespace

Status Retries::pause_after(const Error& error) {
  in_doubt_ = in_doubt_ || (effect_ == Effect::changes_store && error.outcome == Outcome::unknown);
  if (error.outcome == Outcome::fail || error.code == Code::cancelled) return give_up(error);
  if (failures_ == 0) {
    // In an outage each call tries once, so that callers learn of it at once.
    const Duration usual = bucket_.is_down() ? 0ms : bucket_.retry_for();
    end_ = Deadline(is_for_segment_ ? segment_retry_factor * bucket_.retry_for() : usual);
  }
  const Duration pause = std::max(jittered_pause(failures_++), Duration(error.retry_after_ms));
  if (pause >= end_.left()) {
    bucket_.note_outage();
    return give_up(error);
  }
  // With too little time for another try, the store's trouble says more than the deadline would.
  if (pause >= context_.time_left() && context_.check_not_cancelled()) return give_up(error);
  if (const Status paused = pause_for(context_, pause); !paused) return give_up(paused.error());
  return {};
}

Failure Retries::give_up(Error error) const {
  error.outcome = in_doubt_ ? Outcome::unknown : Outcome::wait;
  return Failure(std::move(error));
}

Status pause_for(const Context& context, Duration duration) {
  for (const Deadline end(duration); !end.passed();) {
    TRY(context.check_not_cancelled());
    std::this_thread::sleep_for(std::min(end.left(), cancellation_lag));
  }
  return context.check_not_cancelled();
}

}  // namespace rehome::s3
