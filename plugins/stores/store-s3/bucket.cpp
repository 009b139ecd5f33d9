#include "plugins/stores/store-s3/bucket.h"

#include "sdk/internal/store/keys.h"

namespace rehome::s3 {
namespace {

constexpr size_t most_idle_connections = 16;
// Two other boxes may be ahead in the queue for a key.
constexpr Duration longest_wait_for_key = 3 * key_write_interval;
// In a cut, the wait for the record's key is part of the pause.
constexpr Duration between_limited_writes = 50ms;

// Each segment is written once. A 429 for one is about the load, and is left to the caller's growing pauses.
bool may_meet_write_limit(const Request& request) {
  return request.method == "DELETE" || (request.method == "PUT" && !request.key.starts_with(keys::lanes));
}

}  // namespace

Result<Reply> Bucket::send(Context& context, const Request& request, const BodyReader* reader,
                           const Credentials& keys, Time now) {
  const Patience patience{context, access_.timeout};
  Connection connection = TRY(take_connection(patience));
  Result<Reply> reply = connection.exchange(request, sign(request, location_, keys, now), reader, patience);
  if (reply) keep(std::move(connection));
  if (!reply && reply.error().outcome == Outcome::wait) reply.error().outcome = Outcome::unknown;
  return reply;
}

Result<Answer> Bucket::ask(Context& context, const Request& request, const BodyReader* reader) {
  const Credentials keys = TRY(keys_.current(context));
  const Time now = context.now();
  Reply reply = TRY(send(context, request, reader, keys, now));
  // A write that got 429 had no effect, and says nothing against the store's health.
  const bool may_be_limited = may_meet_write_limit(request);
  for (const Deadline patience(longest_wait_for_key);
       may_be_limited && reply.status == 429 && !patience.passed();) {
    ++limited_writes_;
    if (request.is_redundant && request.is_redundant()) return Answer{Verdict::redundant};
    TRY(pause_for(context, between_limited_writes));
    reply = TRY(send(context, request, reader, keys, now));
  }

  // A policy's denial says nothing against the keys.
  const bool is_refusal = reply.status == 400 || reply.status == 401 || reply.status == 403;
  if (is_refusal && reply.body.find("<Code>AccessDenied<") == std::string::npos) keys_.doubt();
  Result<Answer> answer = interpret(std::move(reply), {request, location_, keys, now});
  if (answer) is_down_ = false;
  return answer;
}

Result<Connection> Bucket::take_connection(const Patience& patience) {
  std::unique_lock lock(mutex_);
  while (!idle_.empty()) {
    Connection newest = std::move(idle_.back());
    idle_.pop_back();
    if (newest.is_reusable()) return newest;
  }
  if (location_.endpoint.tls && !trust_) trust_ = TRY(load_trust(access_.ca_file));
  const Trust trust = trust_;
  lock.unlock();

  Result<Channel> channel = Channel::open(location_.server(), trust, patience);
  if (channel) return Connection(std::move(*channel));
  // The authorities are read again, so that mending their file is enough.
  lock.lock();
  if (channel.error().outcome == Outcome::fail) trust_.reset();
  return Failure(channel.error());
}

void Bucket::keep(Connection connection) {
  const std::lock_guard lock(mutex_);
  std::erase_if(idle_, [](const Connection& each) { return !each.is_reusable(); });
  if (connection.is_reusable() && idle_.size() < most_idle_connections)
    idle_.push_back(std::move(connection));
}

namespace {

constexpr Duration first_pause = 20ms;
constexpr int perseverance = 10;
constexpr int most_doublings = 6;

// Between half of the full pause and all of it.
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
    end_ = Deadline(is_precious_ ? perseverance * bucket_.retry_for() : usual);
  }
  const Duration pause = std::max(jittered_pause(failures_++), Duration(error.retry_after_ms));
  if (pause >= end_.left()) {
    bucket_.note_outage();
    return give_up(error);
  }
  // With too little time for another try, the store's trouble says more than the deadline would.
  if (pause >= context_.time_left() && context_.carry_on()) return give_up(error);
  if (const Status paused = pause_for(context_, pause); !paused) return give_up(paused.error());
  return {};
}

Failure Retries::give_up(Error error) const {
  error.outcome = in_doubt_ ? Outcome::unknown : Outcome::wait;
  return Failure(std::move(error));
}

}  // namespace rehome::s3
