// One store, as this process reaches it: signed requests over kept-alive connections.
#pragma once

#include "plugins/stores/store-s3/connection.h"
#include "plugins/stores/store-s3/response.h"
#include "sdk/cpp/base/time.h"

namespace rehome::s3 {

constexpr Duration key_write_interval = 1s;

// Every change of state rewrites `serial`, far more often than such a store allows. A process that has met
// the limit begins the mark of its writes with this. Whoever sees a serial with such a mark acts as if it
// kept changing until it can be written again, so a write of it that is refused meanwhile can be left out.
constexpr std::string_view limited_mark_prefix = "limited-";

// Any thread may use it.
class Bucket {
 public:
  Bucket(Location location, const Access& access)
      : location_(std::move(location)), access_(access), keys_(access.keys) {}

  const Location& location() const { return location_; }

  // One try, which for a write includes waiting until its key may be written again. Its errors are as those
  // of `interpret`.
  Result<Answer> ask(Context& context, const Request& request, const BodyReader* reader = nullptr);

  Duration retry_for() const { return access_.retry_for; }
  // From when a call gives up until a request succeeds.
  bool is_down() const { return is_down_; }
  void note_outage() { is_down_ = true; }
  // How many writes the server has answered with 429.
  int64_t limited_writes() const { return limited_writes_; }
  bool limits_writes() const { return limited_writes_ > 0; }
  // For a limit that another process has met.
  void note_write_limit() { ++limited_writes_; }

 private:
  Result<Reply> send(Context& context, const Request& request, const BodyReader* reader,
                     const Credentials& keys, Time now);
  Result<Connection> take_connection(const Patience& patience);
  void keep(Connection connection);

  Location location_;
  Access access_;
  KeyRing keys_;
  std::atomic<bool> is_down_ = false;
  std::atomic<int64_t> limited_writes_ = 0;
  std::mutex mutex_;
  Trust trust_;
  std::vector<Connection> idle_;
};

// Of one call.
class Retries {
 public:
  enum class Effect { none, changes_store };
  Retries(Context& context, Bucket& bucket, Effect effect = Effect::none)
      : context_(context), bucket_(bucket), effect_(effect) {}

  // Repeats `attempt`, which gives a Result, until it succeeds. The last error is unknown if any try may have
  // changed the store. Otherwise it waits, whatever its cause: to a move, a wrong key is an outage too.
  template <class Attempt>
  auto run(const Attempt& attempt) {
    while (true) {
      auto result = attempt();
      if (result) return result;
      if (Status paused = pause_after(result.error()); !paused)
        return decltype(result)(Failure(paused.error()));
    }
  }

  // A round is sent or fetched again from its start if one segment fails, so a segment is worth more tries.
  void persevere() { is_precious_ = true; }
  // Whether a try that failed may have changed the store, or may yet.
  bool is_in_doubt() const { return in_doubt_; }
  // Failures before this no longer count against the call.
  void note_progress() { failures_ = 0; }

 private:
  Status pause_after(const Error& error);
  Failure give_up(Error error) const;

  Context& context_;
  Bucket& bucket_;
  Effect effect_;
  bool is_precious_ = false;
  bool in_doubt_ = false;
  int failures_ = 0;
  Deadline end_;
};

}  // namespace rehome::s3
