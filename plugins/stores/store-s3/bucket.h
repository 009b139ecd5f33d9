// One store, as this process reaches it: signed requests over kept-alive connections.
#pragma once

#include "plugins/stores/store-s3/connection.h"
#include "plugins/stores/store-s3/diagnosis.h"

namespace rehome::s3 {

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

}  // namespace rehome::s3
