// Every instance in brief, to be searched without a read of each record.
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
  // Each word must be part of a field, or be the whole of one as in "box:ie-1". Letter case does not matter.
  std::string search;
  int64_t page = 1;  // One beyond the last gives the last.
};

struct InstancePage {
  std::vector<ListedInstance> instances;  // Those that are stuck, those that move, and then the rest.
  int64_t total = 0;
  int64_t page = 1;
  int64_t pages = 1;
  bool complete = false;  // Whether every record has been read by now.
  std::vector<HostName> unreadable;
  REHOME_FIELDS(instances, total, page, pages, complete, unreadable)
};

class InstanceIndex {
 public:
  static constexpr int64_t page_size = 50;

  // Lists the records, and reads those that have changed. What is left at the deadline is for the next call.
  Status refresh(Context& context, const Deadline& deadline,
                 const std::function<void(const Record&)>& on_record);
  InstancePage page(const InstanceQuery& query) const;

 private:
  struct Entry {
    std::string stamp;
    std::optional<ListedInstance> instance;
    bool is_unreadable = false;
  };

  std::map<HostName, Entry> entries_;
  bool is_complete_ = false;
};

}  // namespace rehome::console
