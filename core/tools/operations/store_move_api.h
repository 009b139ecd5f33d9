// The MoveApi that works directly on the store. The command line uses it by default, and the console makes
// one for each request.
//
// Each change is a compare-and-swap of the record, with the gate checked against the very record that it
// replaces. So any number of operators and agents may act at once.
#pragma once

#include <set>

#include "core/host/task.h"
#include "core/tools/operations/choices.h"
#include "core/tools/operations/move_api.h"

namespace rehome {

// Returns view_of(evidence), with the progress that the store has for it.
View view_with_progress(Task& task, const Evidence& evidence);

// Cheap to construct. Not thread-safe.
class StoreMoveApi final : public MoveApi {
 public:
  // `task` must outlive this object. `operator_name` goes into the record and the event log.
  StoreMoveApi(Task& task, std::string operator_name) : task_(task), operator_(std::move(operator_name)) {}

  // See MoveApi.
  Refusable<View> status(const HostName& host) override;
  Refusable<MoveList> list() override;
  Refusable<std::vector<Event>> log(const HostName& host) override;
  Refusable<Plan> plan(const HostName& host, Mode mode, const Destination& destination) override;
  Refusable<View> start(const HostName& host, Mode mode, const Destination& destination) override;
  Refusable<View> stage(const HostName& host, const Destination& destination) override;
  Refusable<View> give(const HostName& host, Verb verb) override;
  Refusable<View> resolve(const HostName& host, const ResolveRequest& request) override;
  void await_change(Duration timeout) override;

  // Applies a choice that `read_choices` offered. Refuses with wrong_state if its mark has changed since. A
  // matching mark counts as the confirmation of a resolution's loss.
  Refusable<View> take(const HostName& host, const MoveChoice& choice);

 private:
  // These two refuse unless `mark` is the request's current mark. An empty mark skips that check.
  Refusable<View> give_if_unchanged(const HostName& host, Verb verb, const std::string& mark);
  Refusable<View> resolve_if_unchanged(const HostName& host, const ResolveRequest& request,
                                       const std::string& mark);
  Refusable<View> start_move(const Record& seen, Mode mode, const Destination& destination);
  Refusable<View> hand_over(const Record& seen, Mode mode, const Destination& destination);
  View view_after(const Record& written);

  Task& task_;
  std::string operator_;
  std::string serial_;  // The version of the serial that `await_change` last saw.
  // The boxes that have left a dry run unanswered. A drain makes many dry runs, and waits for each such box
  // only once.
  std::set<BoxName> unresponsive_;
};

}  // namespace rehome
