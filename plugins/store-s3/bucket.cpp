#include "plugins/store-s3/bucket.h"

namespace rehome::s3 {
namespace {

constexpr size_t most_idle_connections = 16;

}  // namespace

Result<Answer> Bucket::ask(Context& context, const Request& request, const BodyReader* reader) {
  const Patience patience{context, access_.timeout};
  const Credentials keys = TRY(keys_.current(context));
  Connection connection = TRY(take_connection(patience));
  const Time now = context.now();
  Result<Reply> reply = connection.exchange(request, sign(request, location_, keys, now), reader, patience);
  if (!reply) {
    if (reply.error().outcome == Outcome::wait) reply.error().outcome = Outcome::unknown;
    return Failure(reply.error());
  }
  keep(std::move(connection));

  // A policy's denial says nothing against the keys.
  const bool is_refusal = reply->status == 400 || reply->status == 401 || reply->status == 403;
  if (is_refusal && reply->body.find("<Code>AccessDenied<") == std::string::npos) keys_.doubt();
  Result<Answer> answer = interpret(std::move(*reply), {request, location_, keys, now});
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
