// Relocates many instances at once from dead boxes, for `rehome box recover` and for `rehome relocate` with
// several hosts. docs/standby.md has the behaviour that users see.
//
// A recovery stores nothing of its own. Each relocation is in its instance's record, so a new recovery
// continues one that was interrupted.
#pragma once

#include <semaphore>
#include <stop_token>

#include "core/tools/operations/relocation.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome {

struct RecoveryOptions {
  std::optional<BoxName> box;             // Recover everything on this box,
  std::vector<HostName> hosts;            // or else these instances.
  std::vector<std::string> destinations;  // Names of boxes and regions.
  bool allow_upgrade = false;
  int64_t parallel = 1;  // How many instances land their data at once.
  std::string by;        // The operator.
};

// What has become of an instance. `unhealthy` means that it was relocated, but its app is not healthy. `back`
// means that its relocation was aborted, and `held_up` that it is in flight and needs an operator.
REHOME_ENUM(RecoveryResult, waiting, recovering, recovered, unhealthy, back, no_copy, refused, held_up)

// The progress of one instance. The command prints it as JSON.
struct RecoveryEntry {
  HostName host;
  RecoveryResult result = RecoveryResult::waiting;
  std::optional<BoxName> source;  // The dead box.
  std::optional<BoxName> target;
  std::optional<MoveId> move;
  int64_t bytes = 0;
  std::optional<Time> copied_at;     // What was written after this is lost to the instance.
  std::optional<BoxName> copied_on;  // The box that made the copy, which may be an earlier holder.
  std::string reason;                // Why it has not been recovered, or what SQLite's check found.
  std::vector<Stub> stubs;
  bool evicted = false;  // The copy is that of an eviction, so nothing was written after it.
  REHOME_FIELDS(host, result, source, target, move, bytes, copied_at, copied_on, reason, stubs, evicted)

  bool has_ended() const { return result != RecoveryResult::waiting && result != RecoveryResult::recovering; }
};

// Call plan(), have the operator confirm, and call run(). Any thread may call instances() meanwhile.
class Recovery {
 public:
  // `task` must outlive this object.
  Recovery(Task& task, RecoveryOptions options)
      : task_(task), options_(std::move(options)), landing_slots_(options_.parallel) {}

  // Finds each instance's copy, and gives it a target or the reason why it has none. Writes nothing.
  Refusable<void> plan();
  // The boxes that the operator must vouch for: those from which a relocation has yet to begin.
  const std::map<BoxName, LastHeartbeat>& dead_boxes() const { return dead_boxes_; }
  // Takes every relocation to its end. After `stop` it begins no more, and leaves the others in flight.
  void run(const std::stop_token& stop);

  std::vector<RecoveryEntry> instances() const;

 private:
  class LandingSlot;
  struct Candidate {
    RecoveryEntry entry;
    std::optional<Record> record;
    std::optional<StandbySummary> copy;
    std::optional<Relocation> relocation;
  };

  Refusable<std::vector<Candidate>> find_candidates(const Fleet& fleet) const;
  void find_copy(Candidate& candidate) const;
  Refusable<void> place_all(std::vector<Candidate>& candidates, const std::vector<BoxName>& targets) const;
  void recover(size_t index, const std::stop_token& stop);
  void follow(RecoveryEntry& entry, LandingSlot& slot, const std::stop_token& stop) const;
  void publish(size_t index, const RecoveryEntry& entry);

  Task& task_;
  RecoveryOptions options_;
  std::counting_semaphore<> landing_slots_;
  std::map<BoxName, LastHeartbeat> dead_boxes_;
  std::vector<Candidate> planned_;
  mutable Mutex mutex_;
  std::vector<RecoveryEntry> entries_ GUARDED_BY(mutex_);  // In the order of `planned_`.
};

}  // namespace rehome
