// The conditions that the watch role pages about. They are pure functions of what it has read, and each
// returns nothing if its condition does not hold. docs/paging.md lists the rules.
#pragma once

#include "plugins/roles/watch/silent_boxes.h"
#include "sdk/cpp/types/alert.h"
#include "sdk/cpp/types/record.h"

namespace rehome::watch {

// How long each stage may take before it is paged about.
struct Limits {
  Duration release = 10min;
  Duration preparing = 60min;
  Duration closing = 30min;
};

struct Finding {
  std::string cause;  // Identifies the problem. It is the same on every box that sees it.
  InstanceAlert alert;
  // If false, a page that was already sent stays open, but no box should send a new one.
  bool is_certain = true;
};

// A rollback is past its deadline. The alert's occasion counts the hours, so it pages hourly. Once the source
// has recovered, the result is an alert with `ended` set.
std::optional<Finding> overdue_release(const Record& record, Time now, const Limits& limits);
// A live move has been preparing for too long. The caller must drop the finding if the target has a usable
// round.
std::optional<Finding> long_preparation(const Record& record, Time now, const Limits& limits);
// A live move has taken too long to close after its commit, or to go back.
std::optional<Finding> long_closing(const Record& record, Time now, const Limits& limits);
// A move keeps its slot in the move lock while it waits for a silent box.
std::optional<Finding> silent_slot(const Record& record, const Silences& silences);
// A move is stuck, and the box that marked it so is silent. That box may never have delivered its page, and
// cannot resolve it.
std::optional<Finding> silent_and_stuck(const Record& record, const Silences& silences);
// A silent box holds instances that are not moving. There is one finding for each box, however many it holds.
std::vector<Finding> silent_holders(const std::vector<Record>& records, const Silences& silences);
// Returns, with `ended` set, each `open` incident about a silent holder whose cause is no longer in
// `findings`.
std::vector<InstanceAlert> ended_silences(const std::vector<InstanceAlert>& open,
                                          const std::vector<Finding>& findings);

}  // namespace rehome::watch
