// An agent's working copy of one record. It lets the agent take several steps in memory and store them with
// one write, and without a read first, which keeps round trips to the store out of a live move's pause.
#pragma once

#include "core/protocol/records.h"
#include "core/protocol/transitions.h"

namespace rehome {

// Not thread-safe. Call `read` first, then `take` for each step, and then `write`.
class RecordCursor {
 public:
  explicit RecordCursor(HostName host) : host_(std::move(host)) {}

  // Returns the record, including the steps that are not written yet. It is empty before the first `read`,
  // and if the host has no record. After `read` or `write` has failed, it is the last record that the store
  // showed.
  const std::optional<Record>& record() const { return record_; }
  bool has_unwritten_steps() const { return !unwritten_.empty(); }

  // Reads the record from the store. Discards any unwritten steps, even if it fails.
  Status read(Context& context);

  // Waits up to `timeout` for the stored record to change. Returns true as soon as it has, and `record` is
  // then the new one. Requires that there are no unwritten steps.
  Result<bool> await_change(Context& context, Duration timeout);

  // Applies the step in memory only. Fails as `apply_transition` does, and then changes nothing. Requires a
  // record.
  Status take(const Transition& transition);

  // Stores the unwritten steps, all or none, by one compare-and-swap. Returns the events of those steps. If
  // another writer has made them invalid, it writes nothing and returns no events, which is not an error. In
  // both cases `record` is then the stored record.
  //
  // It does not always bump the serial, so the caller must (see `bump_serial`). If it fails, the write may or
  // may not have taken effect.
  Result<std::vector<Event>> write(Context& context);

 private:
  // The slow path of `write`, which applies the steps again to a newly read record.
  Status write_after_reading(Context& context, const std::vector<Transition>& steps);

  HostName host_;
  std::optional<Record> record_;
  std::optional<Record> before_steps_;  // `record_` without the unwritten steps.
  std::string version_;                 // The store's version of the record, or "" if it is not known.
  std::vector<Transition> unwritten_;
};

}  // namespace rehome
