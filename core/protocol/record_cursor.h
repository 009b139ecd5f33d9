// An agent's view of one record as it takes steps, several of which may share one write.
#pragma once

#include "core/protocol/records.h"
#include "core/protocol/transitions.h"

namespace rehome {

class RecordCursor {
 public:
  explicit RecordCursor(HostName host) : host_(std::move(host)) {}

  // With the steps that are not written yet. After an error it is the last that the store showed.
  const std::optional<Record>& record() const { return record_; }
  bool has_unwritten_steps() const { return !unwritten_.empty(); }

  // Drops any unwritten step.
  Status read(Context& context);
  // Says whether the stored record has changed, as soon as it has, and then has the new one. There must be no
  // unwritten step.
  Result<bool> await_change(Context& context, Duration timeout);

  // Checks the step against the table, and takes it in memory.
  Status take(const Transition& transition);
  // Gives the events that it wrote: none for the loser of a race, which leaves no trace. Either way the
  // record is then the one that stands. It may leave the serial for the caller to bump.
  Result<std::vector<Event>> write(Context& context);

 private:
  Status write_after_reading(Context& context, const std::vector<Transition>& steps);

  HostName host_;
  std::optional<Record> record_;
  std::optional<Record> before_steps_;
  std::string version_;
  std::vector<Transition> unwritten_;
};

}  // namespace rehome
