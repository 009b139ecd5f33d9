// The one deadline that all store calls in a cut share. Each call has timeouts and retries of its own, and
// one after another those would keep a stopped app waiting for minutes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"

namespace rehome {

// A store is silent from the first call that it leaves unanswered until it answers any, or is not called for
// a second. Once it has been silent for the limit, every call to it fails at once. A store is named by its
// URL, as in a hook's arguments. Any thread may use this.
class StoreDeadline {
 public:
  // With no limit there is no deadline.
  void set_silence_limit(std::optional<Duration> limit);
  bool is_set() const;

  // `expected` is how long the call may take by its nature, as a wait does.
  void note_call(const std::string& store, Duration expected);
  void note_end(const std::string& store, bool was_answered);

  // Nothing while the store is not silent, or there is no deadline.
  std::optional<Duration> left(const std::string& store) const;
  // That of the store which has been silent for longest; zero if none is.
  Duration longest_silence() const;

  // Has every call to `store` fail from now on, as if its time were up.
  void give_up(const std::string& store);
  // Lets the stores whose time is up be tried again.
  void begin_anew();

 private:
  using Clock = std::chrono::steady_clock;
  struct Store {
    int calls = 0;  // Those that are under way.
    std::optional<Clock::time_point> silent_since;
    Clock::time_point last_end;
    bool is_given_up = false;
  };

  std::optional<Duration> left_for(const Store& store) const REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::optional<Duration> limit_ GUARDED_BY(mutex_);
  std::map<std::string, Store> stores_ GUARDED_BY(mutex_);
};

}  // namespace rehome
