// What the landing plugin keeps in memory between its calls in one move. The role and its item hooks share
// it, under the host's MoveMemory lock. It is lost when the agent restarts.
#pragma once

#include <set>

#include "plugins/lib/role/move_memory.h"
#include "plugins/lib/role/route_checks.h"
#include "plugins/roles/landing/proven_builds.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {

// Holds the authenticated seal while the role checks the items against it.
//
// Every item is called through its hook, so that stubs, timeouts, metrics and fault points apply to it. But a
// seal grows with the data, and encoding it for each of those calls would lengthen the pause. So a request to
// a hook that this same plugin provides leaves the seal out, and the item looks it up here by the digest that
// the request's record cites. Any other provider gets the whole request.
class SealCache {
 public:
  // `seal` must be the one that `record` cites. While the record cites none, it is the source's forecast.
  void put(const Record& record, Seal seal) {
    digest_ = record.move.value().seal;
    seal_ = std::move(seal);
  }
  // Empties the cache, so that a large seal does not stay in memory after the check.
  std::optional<Seal> take() { return std::exchange(seal_, std::nullopt); }
  // Returns the request's own seal if it has one, and otherwise the cached seal if the record cites that.
  const std::optional<Seal>& seal_for(const ItemRequest& request) const {
    return !request.seal && request.record.move.value().seal == digest_ ? seal_ : request.seal;
  }

  // A plugin cannot ask who provides a hook. So each item registers itself here when it is called, and that
  // holds until RoleRequest::wiring changes.
  void add_reader(const ItemHook& hook) { readers_.insert(&hook); }
  bool has_reader(const ItemHook& hook) const { return readers_.contains(&hook); }
  void set_wiring(int64_t wiring) {
    if (std::exchange(wiring_, wiring) != wiring) readers_.clear();
  }

 private:
  std::optional<Digest> digest_;
  std::optional<Seal> seal_;
  std::set<const ItemHook*> readers_;
  int64_t wiring_ = 0;
};

struct LandingMemory {
  // The probe's progress. An agent that restarts may start the app again, and repeats the whole soak.
  bool has_started_app = false;
  std::optional<Deadline> soak;  // Set when requests begin to reach the app.
  int64_t soaked_pid = 0;        // A service's process id at the previous health check of the soak.
  // The app has been seen to use the databases that it used on the source. Until `first_requests` has passed,
  // the probe allows for an app that opens them only for a request.
  bool uses_its_data = false;
  Deadline first_requests;

  SeenLease lease;  // As the lease item read it, which saves the start of the app a round trip.
  SealCache seal_cache;
};

// The plugin's state.
struct LandingState {
  MoveMemory<LandingMemory> moves;
  ProvenBuilds proven;
  RouteChecks routes;
};

// The record must have a move, and the caller must hold the host's lock.
inline LandingMemory& memory_of(const Call& call, const Record& record) {
  return call.state<LandingState>().moves.of(record);
}

}  // namespace rehome::landing
