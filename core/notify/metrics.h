// The moves that a process has seen in the records.
#pragma once

#include <map>

#include "core/host/exposition.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// Any thread may use it.
class MoveMetrics {
 public:
  // With a box, it counts only the moves to and from there.
  explicit MoveMetrics(std::optional<BoxName> box = std::nullopt) : box_(std::move(box)) {}

  // A move that ended before this object was made is not counted.
  void see(const Record& record);
  void expose(Exposition& metrics) const;

 private:
  struct Seen {
    State state = State::none;
    bool is_stuck = false;
    MoveId last;
  };

  bool concerns(const BoxName& source, const BoxName& target) const {
    return !box_ || box_ == source || box_ == target;
  }

  std::optional<BoxName> box_;
  Time since_ = Time::now();
  mutable Mutex mutex_;
  std::map<HostName, Seen> seen_ GUARDED_BY(mutex_);
  std::array<int64_t, 3> outcomes_ GUARDED_BY(mutex_){};
  Histogram pauses_ GUARDED_BY(mutex_);
};

class BoxGauges {
 public:
  explicit BoxGauges(bool is_store_up);

  void add_box(const std::vector<ServedHost>& hosts, const std::map<std::string, RoleState>& roles,
               int64_t pending_pages);
  void expose(Exposition& metrics) const;

 private:
  bool is_store_up_;
  int64_t running_ = 0;
  int64_t stopped_ = 0;
  int64_t unhealthy_ = 0;
  int64_t pending_pages_ = 0;
  std::map<std::string, int64_t> unarmed_;
};

}  // namespace rehome
