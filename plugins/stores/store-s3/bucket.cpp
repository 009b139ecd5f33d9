#include "plugins/stores/store-s3/bucket.h"

#include "plugins/stores/store-s3/write_limit.h"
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

}  // namespace rehome::s3
