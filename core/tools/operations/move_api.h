// The interface through which an operator inspects and controls moves. The command line and the console's
// routes are written against it.
//
// StoreMoveApi implements it on the store. The console's client implements it over HTTP, for `--console URL`.
#pragma once

#include "core/protocol/api_types.h"

namespace rehome {

// Returns the verb that a command which follows the move must give once `view.waiting` is empty. Returns
// nothing if the move has failed. It also does for a live move, whose agents take the steps, unless a box is
// lost and so cannot.
inline std::optional<Verb> verb_to_give(const View& view) {
  if (view.failed || (view.mode == Mode::live && view.lost.empty())) return std::nullopt;
  return enum_named<Verb>(view.next);
}

// Use each object from one thread at a time.
//
// A method that changes a move returns once the new record is in the store, with the status that follows. It
// does not wait for the agents to act. A refused request has changed nothing, except that after
// store_unavailable the write may still take effect.
class MoveApi {
 public:
  MoveApi() = default;
  MoveApi(const MoveApi&) = delete;
  MoveApi& operator=(const MoveApi&) = delete;
  virtual ~MoveApi() = default;

  // Returns the status of an instance, whether or not it is moving.
  virtual Refusable<View> status(const HostName& host) = 0;

  // Returns the status of each instance that is moving or staged.
  virtual Refusable<MoveList> list() = 0;

  // Returns the transitions of all of the instance's moves, oldest first.
  virtual Refusable<std::vector<Event>> log(const HostName& host) = 0;

  // Makes a dry run of `start`. What would block the move is in the plan, and is not a refusal.
  virtual Refusable<Plan> plan(const HostName& host, Mode mode, const Destination& destination) = 0;

  // Starts a move. Refuses with the start gate's first blocker, if there is one.
  virtual Refusable<View> start(const HostName& host, Mode mode, const Destination& destination) = 0;

  // Asks the holder to send one round of data ahead, without starting a move or stopping the app.
  virtual Refusable<View> stage(const HostName& host, const Destination& destination) = 0;

  // Takes the verb's step, or refuses if its gate is closed. `abort` also drops staged rounds, and succeeds
  // without a write if the move already goes back.
  virtual Refusable<View> give(const HostName& host, Verb verb) = 0;

  // Applies a resolution to a move that is stuck or has lost a box (see core/protocol/resolution.h).
  virtual Refusable<View> resolve(const HostName& host, const ResolveRequest& request) = 0;

  // Blocks for about `timeout` at most. It returns sooner if it can tell that something may have changed
  // since it last returned.
  virtual void await_change(Duration timeout) = 0;
};

}  // namespace rehome
