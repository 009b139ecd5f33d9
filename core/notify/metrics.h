// The Prometheus metrics about moves and boxes. An agent exposes them for its own box, and the console for
// all boxes together.
#pragma once

#include <map>
#include <set>

#include "core/host/metrics.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// Counts moves by state and by outcome, from the records that the process reads. Thread-safe.
class MoveMetrics {
 public:
  // If `box` is given, only the moves to and from that box are counted.
  explicit MoveMetrics(std::optional<BoxName> box = std::nullopt) : box_(std::move(box)) {}

  // Updates the counts from a record that was just read. The same record may be passed many times. A move
  // that ended before this object was made is not counted.
  void see(const Record& record);

  // Appends the metrics to `metrics`.
  void expose(Exposition& metrics) const;

 private:
  // What the latest record of a host showed.
  struct Seen {
    State state = State::none;
    bool is_stuck = false;
    MoveId last;  // The last move that has ended, so that it is counted only once.
  };

  bool concerns(const BoxName& source, const BoxName& target) const {
    return !box_ || box_ == source || box_ == target;
  }

  std::optional<BoxName> box_;
  Time since_ = Time::now();
  mutable Mutex mutex_;
  std::map<HostName, Seen> seen_ GUARDED_BY(mutex_);
  std::array<int64_t, 3> outcomes_ GUARDED_BY(mutex_){};  // Indexed by MoveOutcome.
  Histogram pauses_ GUARDED_BY(mutex_);
};

// Counts the evicted instances, from the records that the process reads. Thread-safe.
class EvictionGauge {
 public:
  // If `box` is given, only the instances that it holds are counted.
  explicit EvictionGauge(std::optional<BoxName> box = std::nullopt) : box_(std::move(box)) {}

  void see(const Record& record);
  void expose(Exposition& metrics) const;

 private:
  std::optional<BoxName> box_;
  mutable Mutex mutex_;
  std::set<HostName> evicted_ GUARDED_BY(mutex_);
};

// Sums up the instances, pending pages and unarmed roles of one or more boxes. Make one for each scrape, call
// `add_box` for each box, and then `expose`. Not thread-safe.
class BoxGauges {
 public:
  explicit BoxGauges(bool is_store_up);

  // `unlisted_asleep` is as in FleetEntry.
  void add_box(const std::vector<ServedHost>& hosts, int64_t unlisted_asleep,
               const std::map<std::string, RoleState>& roles, int64_t pending_pages);
  void expose(Exposition& metrics) const;

 private:
  bool is_store_up_;
  int64_t running_ = 0;
  int64_t asleep_ = 0;
  int64_t stopped_ = 0;
  int64_t unhealthy_ = 0;
  int64_t pending_pages_ = 0;
  std::map<std::string, int64_t> unarmed_;  // For each role, how many boxes have not armed it.
};

}  // namespace rehome
