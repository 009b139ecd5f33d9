// Where an operator's requests about moves go: to the store, or to a console.
#pragma once

#include "core/protocol/api_types.h"

namespace rehome {

// The verb that whoever follows the move is to give once its gate is open. A live move's agents give its
// verbs, unless the one that would is lost.
inline std::optional<Verb> verb_to_give(const View& view) {
  if (view.failed || (view.mode == Mode::live && view.lost.empty())) return std::nullopt;
  return enum_named<Verb>(view.next);
}

// The methods that change a move give the view that follows.
class MoveApi {
 public:
  MoveApi() = default;
  MoveApi(const MoveApi&) = delete;
  MoveApi& operator=(const MoveApi&) = delete;
  virtual ~MoveApi() = default;

  virtual Refusable<View> status(const HostName& host) = 0;
  virtual Refusable<MoveList> list() = 0;
  virtual Refusable<std::vector<Event>> log(const HostName& host) = 0;
  virtual Refusable<Plan> plan(const HostName& host, Mode mode, const Destination& destination) = 0;
  virtual Refusable<View> start(const HostName& host, Mode mode, const Destination& destination) = 0;
  virtual Refusable<View> stage(const HostName& host, const Destination& destination) = 0;
  virtual Refusable<View> give(const HostName& host, Verb verb) = 0;
  virtual Refusable<View> resolve(const HostName& host, const ResolveRequest& request) = 0;
  // Returns within `patience`, and sooner if it can tell that something may have changed since the last
  // time that it returned.
  virtual void await_change(Duration timeout) = 0;
};

}  // namespace rehome
