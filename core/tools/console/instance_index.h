// An in-memory copy of every record, so that the console need not read each one again for every request; and
// the search of the instances.
#pragma once

#include <functional>
#include <map>

#include "core/protocol/overview.h"

namespace rehome::console {

struct InstanceQuery {
  // Words separated by spaces, which must all match. A word matches a part of any field, or a whole named
  // field as in "box:ie-1". Letter case does not matter.
  std::string search;
  std::optional<HealthState> health;
  bool needs_attention = false;  // Only instances for which InstanceStatus says so.
  int64_t page = 1;              // Counted from 1. A number past the end gives the last page.
};

// One page of the results of a search.
struct InstancePage {
  std::vector<InstanceStatus> instances;  // Those with errors, with warnings, that move, and then the rest.
  int64_t total = 0;                      // The number of matches on all pages.
  int64_t page = 1;
  int64_t pages = 1;
  bool complete = false;             // False if some records have not been read yet.
  std::vector<HostName> unreadable;  // The hosts whose records are damaged.
  REHOME_FIELDS(instances, total, page, pages, complete, unreadable)
};

// Pure. It leaves `complete` to the caller.
InstancePage search_instances(const FleetSnapshot& snapshot, const InstanceQuery& query);

// Not thread-safe.
class InstanceIndex {
 public:
  // Lists the records, and reads those that have changed, passing each to `on_record`. Whatever is still
  // unread at the deadline is left for the next call.
  Status refresh(Context& context, const Deadline& deadline,
                 const std::function<void(const Record&)>& on_record);
  // Judges the instances of the last refresh by what the fleet and their moves' reports say now.
  Result<FleetSnapshot> snapshot(Context& context, const Config& config) const;
  // Returns false if the last refresh left some records unread.
  bool is_complete() const { return is_complete_; }

 private:
  struct Entry {
    std::string stamp;             // The record's stamp in the listing when it was last read.
    std::optional<Record> record;  // Unset if the instance is deleted, or its record is unreadable.
    bool is_unreadable = false;
  };

  std::map<HostName, Entry> entries_;
  bool is_complete_ = false;
};

}  // namespace rehome::console
