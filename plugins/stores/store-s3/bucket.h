// Sends signed requests to one S3 store, and retries them. objects.h builds the store's operations on this.
#pragma once

#include "plugins/stores/store-s3/response.h"

namespace rehome::s3 {

// Cloudflare R2 accepts one write to each key in this interval, and answers 429 to the others.
constexpr Duration key_write_interval = 1s;

// Every state change rewrites the object `serial`, far more often than such a store allows. So a process that
// has met the limit puts this prefix on the marks of its writes. A reader that finds the prefix on `serial`
// acts as if the object kept changing until it can be written again. A write of `serial` that is refused in
// that time can therefore be dropped.
constexpr std::string_view limited_mark_prefix = "limited-";

// Receives the body of a successful response piece by piece. An error from either function ends the request.
struct BodyReader {
  std::function<Status(const http::Response& head)> begin;
  std::function<Status(std::string_view)> take;
};

// The connections to one store, its keys, and its present health. Any thread may use it.
class Bucket {
 public:
  Bucket(Location location, const Access& access);

  const Location& location() const { return location_; }

  // Makes one attempt, which for a write includes waiting until its key may be written again. Errors are as
  // for `interpret`, or have Code::cancelled. With a reader, a successful response's `body` stays empty.
  Result<Answer> send(Context& context, const Request& request, const BodyReader* reader = nullptr);

  Duration retry_for() const { return access_.retry_for; }
  // True from when a call gives up retrying until a request succeeds.
  bool is_down() const { return is_down_; }
  void note_outage() { is_down_ = true; }
  // How many writes the server has answered with 429.
  int64_t limited_writes() const { return limited_writes_; }
  bool limits_writes() const { return limited_writes_ > 0; }
  // Notes a write limit that another process has met.
  void note_write_limit() { ++limited_writes_; }

 private:
  Result<http::Response> exchange(Context& context, http::Request message, const Payload* payload,
                                  const BodyReader* reader);
  Error error_of_fault(const http::Fault& fault) const;

  Location location_;
  Access access_;
  CredentialCache keys_;
  http::Client client_;
  std::atomic<bool> is_down_ = false;
  std::atomic<int64_t> limited_writes_ = 0;
};

// The retries of one call, with growing and jittered pauses, within the call's deadline.
class Retries {
 public:
  enum class Effect { none, changes_store };
  Retries(Context& context, Bucket& bucket, Effect effect = Effect::none)
      : context_(context), bucket_(bucket), effect_(effect) {}

  // Repeats `attempt`, which returns a Result, until it succeeds or retrying ends. The last error has
  // Outcome::unknown if any attempt may have changed the store. Otherwise it has Outcome::wait whatever its
  // cause, because to a move even a wrong key is an outage.
  template <class Attempt>
  auto run(const Attempt& attempt) {
    while (true) {
      auto result = attempt();
      if (result) return result;
      if (Status paused = pause_after(result.error()); !paused)
        return decltype(result)(Failure(paused.error()));
    }
  }

  // Retries for longer, even in an outage. If one segment fails, its whole round is transferred again.
  void extend_for_segment() { is_for_segment_ = true; }
  // Whether a failed attempt may have changed the store, or may still do so.
  bool is_in_doubt() const { return in_doubt_; }
  // Forgets the failures so far, so that the time for retries starts again.
  void note_progress() { failures_ = 0; }

 private:
  Status pause_after(const Error& error);
  Failure give_up(Error error) const;

  Context& context_;
  Bucket& bucket_;
  Effect effect_;
  bool is_for_segment_ = false;
  bool in_doubt_ = false;
  int failures_ = 0;
  Deadline end_;
};

// Sleeps, but returns Code::cancelled soon after the context ends.
Status pause_for(const Context& context, Duration duration);

}  // namespace rehome::s3
