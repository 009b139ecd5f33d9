// What a watcher pages about. These are pure functions of what it has read.
#pragma once

#include "plugins/roles/watch/silent_boxes.h"
#include "sdk/cpp/types/alert.h"
#include "sdk/cpp/types/record.h"

namespace rehome::watch {

struct Limits {
  Duration release = 10min;
  Duration preparing = 60min;
  Duration closing = 30min;
};

struct Finding {
  std::string cause;  // The same on every box that sees it.
  InstanceAlert alert;
  bool is_certain = true;  // Otherwise it may stand, but nobody is to begin paging about it.
};

// For a rollback that is past its deadline, with the hour as its occasion; or the end of that.
std::optional<Finding> overdue_release(const Record& record, Time now, const Limits& limits);
// Holds only if the target has no usable round, which the caller has to find out.
std::optional<Finding> long_preparation(const Record& record, Time now, const Limits& limits);
std::optional<Finding> long_closing(const Record& record, Time now, const Limits& limits);
std::optional<Finding> silent_slot(const Record& record, const Silences& silences);
// The incident of the box that marked the move, which may never have delivered it and cannot resolve it.
std::optional<Finding> silent_and_stuck(const Record& record, const Silences& silences);
// One for each box, however many instances it holds.
std::vector<Finding> silent_holders(const std::vector<Record>& records, const Silences& silences);
// The ends of those of the `open` incidents about a silent holder whose cause is not among `findings`.
std::vector<InstanceAlert> ended_silences(const std::vector<InstanceAlert>& open,
                                          const std::vector<Finding>& findings);

}  // namespace rehome::watch
