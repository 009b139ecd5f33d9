// An in-memory summary of every instance, from which the console answers searches without reading each record
// again.
#pragma once

#include <functional>
#include <map>

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/record.h"

namespace rehome::console {

struct ListedInstance {
  HostName host;
  AppName app;
  BoxName box;
  Region region;
  Wish wanted = Wish::running;
  State move_state = State::none;
  bool stuck = false;
  REHOME_FIELDS(host, app, box, region, wanted, move_state, stuck)
};

struct InstanceQuery {
  // Words separated by spaces, which must all match. A word matches a part of any field, or a whole named
  // field as in "box:ie-1". Letter case does not matter.
  std::string search;
  int64_t page = 1;  // Counted from 1. A number past the end gives the last page.
};

// One page of the results of a search.
struct InstancePage {
  std::vector<ListedInstance> instances;  // Stuck instances first, then moving ones, then the rest.
  int64_t total = 0;                      // The number of matches on all pages.
  int64_t page = 1;
  int64_t pages = 1;
  bool complete = false;             // False if some records have not been read yet.
  std::vector<HostName> unreadable;  // The hosts whose records are damaged.
  REHOME_FIELDS(instances, total, page, pages, complete, unreadable)
};

// Not thread-safe.
class InstanceIndex {
 public:
  static constexpr int64_t page_size = 50;

  // Lists the records, and reads those that have changed, passing each to `on_record`. Whatever is still
  // unread at the deadline is left for the next call.
  Status refresh(Context& context, const Deadline& deadline,
                 const std::function<void(const Record&)>& on_record);
  InstancePage page(const InstanceQuery& query) const;

 private:
  struct Entry {
    std::string stamp;                       // The record's stamp in the listing when it was last read.
    std::optional<ListedInstance> instance;  // Unset if the instance is deleted, or its record is unreadable.
    bool is_unreadable = false;
  };

  std::map<HostName, Entry> entries_;
  bool is_complete_ = false;
};

}  // namespace rehome::console
