// Trying again, with growing and jittered pauses, within the call's deadline.
#pragma once

#include "plugins/stores/store-s3/bucket.h"

namespace rehome::s3 {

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
