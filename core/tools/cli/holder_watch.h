// Waits until holders have acted on records that a command has written. A holder's fleet entry says which
// revision of each record it last acted on, and with what result.
#pragma once

#include "core/tools/cli/cli.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// It keeps each entry that it has read, so that waiting for thousands of records takes few requests. Write
// the records before the first wait. `cli` and `task` must outlive it.
class HolderWatch {
 public:
  HolderWatch(Cli& cli, Task& task) : cli_(cli), task_(task) {}

  // Blocks until the holder has started, woken, stopped or deleted the instance, and refuses if it reports a
  // problem. Returns false, and advises why, if the holder has no agent or does not say.
  Refusable<bool> await_wish(const Record& record);

  // A wake does not read the store, so it uses the settings that the holder last took from there. This waits
  // briefly until the holders of those records whose apps sleep have taken them. Returns whether all have.
  bool await_sleepers(std::vector<Record> records);

 private:
  // Returns true or false once the wait is over, and nothing until then.
  using Verdict = Refusable<std::optional<bool>>;

  Verdict await(const Record& record, const Deadline& deadline,
                const std::function<Verdict(const FleetEntry&)>& judge);
  Verdict judge_wish(const Record& record, const FleetEntry& holder);
  Verdict judge_wake(const Record& requested);
  Verdict judge_unlisted_deletion(const Record& record);
  bool may_sleep(const Record& record);
  bool has_agent(const BoxName& box, const std::optional<FleetEntry>& entry);

  Cli& cli_;
  Task& task_;
  std::map<BoxName, FleetEntry> entries_;
};

}  // namespace rehome
