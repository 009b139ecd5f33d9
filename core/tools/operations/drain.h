// Moves every instance off a box, for `rehome box drain`. docs/drain.md has the behaviour that users see.
//
// A drain stores nothing of its own. All that it needs is in the records, so a new drain can continue one
// that was interrupted. The free functions make the decisions from plain values, and the class Drain does the
// I/O.
#pragma once

#include <set>

#include "core/host/task.h"
#include "core/protocol/evidence.h"
#include "core/tools/operations/move_api.h"

namespace rehome {

// The operator name of a drain's MoveApi must end in this. A drain recognises its moves by it, and gives
// verbs to no other move.
constexpr std::string_view drain_operator_suffix = " (drain)";

// What the operator has asked for.
struct DrainOptions {
  BoxName box;                            // The box to drain.
  std::vector<std::string> destinations;  // Names of boxes and regions.
  Mode mode = Mode::live;
  bool allow_upgrade = false;
  int64_t parallel = 1;     // How many instances that are awake may move at once.
  bool keep_going = false;  // Start more moves after one has failed or was refused.
  // How many sleeping instances may move beside those. Unset means `moves.max_sleeping_moves`.
  std::optional<int64_t> parallel_asleep;
};

// What has become of an instance. `unhealthy` means that it has moved, but its app is not healthy. `back`
// means that its move was aborted or rolled back. `held_up` means that its move is still in flight and needs
// an operator. The command relies on the order: every value after `moving` is final.
REHOME_ENUM(DrainResult, waiting, moving, moved, unhealthy, back, refused, held_up)

// The progress of one instance. The command prints it as JSON.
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
  // The drain has decided to abort the move. `reason` then keeps the cause, which the record does not have.
  bool is_aborted_by_drain = false;
  bool is_asleep = false;  // As the drained box last said before the move began.
};

// Returns the boxes that the destinations name, each once. A name stands for the box of that name, or else
// for all other boxes of that region. Refuses a name that is invalid, is the drained box, or matches no box.
Refusable<std::vector<BoxName>> drain_targets(const DrainOptions& options, const Fleet& fleet);

// Returns the box's free bytes for `app`, less the size of the `instances` that have gone or will go there.
// The drain counts those itself, because a fleet entry shows an arrival only later. The result can be
// negative.
int64_t room_left_on(const FleetEntry& box, const AppName& app, const std::vector<DrainEntry>& instances);

// Returns whether more moves may start: no instance has had a bad result, or `keep_going` is set.
bool drain_may_continue(const DrainOptions& options, const std::vector<DrainEntry>& instances);

// Decides what to do about a move in flight, and returns the verb to give, if any. That is `abort` if the
// move has failed or stalled, and otherwise the next verb once its gate is open. If only an operator can
// help, it sets `instance` to `held_up` instead. `silent_box` is a box that the move needs and that has gone
// silent.
std::optional<Verb> decide_drain_verb(DrainEntry& instance, const View& view, bool has_stalled,
                                      const std::optional<BoxName>& silent_box);

// Updates `instance` from a view that no longer shows its move. If the instance is on the `drained` box and
// no failed move explains that, as when it has just arrived there, it becomes `waiting` again.
void record_move_end(DrainEntry& instance, const View& view, const BoxName& drained);

// One run of a drain. Call `prepare`, and then either `dry_run`, or `advance` until it returns false. The
// caller cordons the box before it advances. Not thread-safe.
class Drain {
 public:
  // Validates the options and lists the box's instances. Writes nothing. `task` and `api` must outlive the
  // drain.
  static Refusable<Drain> prepare(Task& task, MoveApi& api, DrainOptions options);

  // Returns the instances, the largest first.
  const std::vector<DrainEntry>& instances() const { return instances_; }
  int64_t count(DrainResult result) const;

  // Gives each waiting instance its target, or the reason why it has none, without moving anything.
  Refusable<void> dry_run();

  // Looks at each move in flight, gives the verbs that are due, and starts as many moves as it may. Returns
  // whether there is more to do. After a store_unavailable refusal, it can be called again.
  Refusable<bool> advance();

 private:
  Drain(Task& task, MoveApi& api, DrainOptions options)
      : task_(&task), api_(&api), options_(std::move(options)) {}

  Refusable<bool> find_instances();
  Refusable<void> update_who_sleeps();
  Refusable<void> start_moves(bool of_sleepers);
  bool awaits_first_probe(const DrainEntry& instance) const;
  bool needs_look(const DrainEntry& instance);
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
  Fleet fleet_;  // As `prepare` read it.
  std::vector<BoxName> targets_;
  std::map<HostName, AppName> apps_;  // The app of each of `instances_`.
  std::vector<DrainEntry> instances_;
  // For each move: a summary of its last status, and the time since that changed.
  std::map<HostName, std::pair<std::string, Stopwatch>> last_change_;
  // For each move of a sleeping instance: when its whole status is next read.
  std::map<HostName, Deadline> next_look_;
  Deadline next_look_at_sleepers_;
  // The apps of which a sleeping instance has moved to that box, which has thereby proven the app.
  std::set<std::pair<AppName, BoxName>> proven_;
  // Until this passes, a start that meets a transient refusal is retried. It restarts when a move ends.
  Deadline retry_deadline_;
};

}  // namespace rehome
