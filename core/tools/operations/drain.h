// Taking every instance off a box. All that a drain knows is in the records, so another can go on from it.
#pragma once

#include "core/host/task.h"
#include "core/protocol/evidence.h"
#include "core/tools/operations/move_api.h"

namespace rehome {

// The name that a drain's desk gives ends in this. A drain gives verbs to no other move.
constexpr std::string_view drain_operator_suffix = " (drain)";

struct DrainOptions {
  BoxName box;
  std::vector<std::string> destinations;  // Boxes and regions.
  Mode mode = Mode::live;
  bool allow_upgrade = false;
  int64_t parallel = 1;
  bool keep_going = false;
};

// `unhealthy` has moved. `back` was aborted or rolled back. `held_up` is still in flight, and needs a person.
REHOME_ENUM(DrainResult, waiting, moving, moved, unhealthy, back, refused, held_up)

struct DrainEntry {
  HostName host;
  DrainResult result = DrainResult::waiting;
  std::optional<BoxName> target;
  std::optional<MoveId> move;
  int64_t bytes = 0;
  std::optional<int64_t> pause_ms;
  std::string reason;  // Why it has not moved, or what it waits for.
  std::vector<Stub> stubs;
  REHOME_FIELDS(host, result, target, move, bytes, pause_ms, reason, stubs)
  bool is_aborted_by_drain = false;
};

Refusable<std::vector<BoxName>> drain_targets(const DrainOptions& options, const Fleet& fleet);
int64_t room_left_on(const FleetEntry& box, const AppName& app, const std::vector<DrainEntry>& instances);
bool drain_may_continue(const DrainOptions& options, const std::vector<DrainEntry>& instances);
std::optional<Verb> decide_drain_verb(DrainEntry& instance, const View& view, bool has_stalled,
                                      const std::optional<BoxName>& silent_box);
void record_move_end(DrainEntry& instance, const View& view, const BoxName& drained);

// For one thread.
class Drain {
 public:
  // Writes nothing.
  static Refusable<Drain> prepare(Task& task, MoveApi& api, DrainOptions options);

  const std::vector<DrainEntry>& instances() const { return instances_; }
  int64_t count(DrainResult result) const;

  // In place of running it: gives each instance its destination, or the reason why it has none.
  Refusable<void> dry_run();
  // Sees to the moves in flight, and starts what it may. Says whether there is more to do.
  Refusable<bool> advance();

 private:
  Drain(Task& task, MoveApi& api, DrainOptions options)
      : task_(&task), api_(&api), options_(std::move(options)) {}

  Refusable<bool> find_instances();
  bool has_stalled(const View& view);
  int64_t room_on(const BoxName& box, const HostName& host) const;
  std::vector<BoxName> targets_for(const DrainEntry& instance) const;
  Refusable<std::optional<Refusal>> place(DrainEntry& instance, bool for_real);
  Refusable<bool> start(DrainEntry& instance);
  Refusable<void> follow(DrainEntry& instance);
  Refusable<std::optional<BoxName>> find_silent_box(const View& view) const;

  Task* task_;
  MoveApi* api_;
  DrainOptions options_;
  Fleet fleet_;  // As it was at the start.
  std::vector<BoxName> targets_;
  std::map<HostName, AppName> apps_;
  std::vector<DrainEntry> instances_;
  std::map<HostName, std::pair<std::string, Stopwatch>>
      last_change_;          // Of each move: what it showed, since when.
  Deadline retry_deadline_;  // With a refusal that may pass, since the start or a move's end.
};

}  // namespace rehome
