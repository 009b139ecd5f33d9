// The desk that works on the store directly.
#pragma once

#include <set>

#include "core/host/task.h"
#include "core/tools/operations/choices.h"
#include "core/tools/operations/move_api.h"

namespace rehome {

// Cheap to make, and for one thread.
class StoreMoveApi final : public MoveApi {
 public:
  // `operator_name` goes into the record and the event log.
  StoreMoveApi(Task& task, std::string operator_name) : task_(task), operator_(std::move(operator_name)) {}

  Refusable<View> status(const HostName& host) override;
  Refusable<MoveList> list() override;
  Refusable<std::vector<Event>> log(const HostName& host) override;
  Refusable<Plan> plan(const HostName& host, Mode mode, const Destination& destination) override;
  Refusable<View> start(const HostName& host, Mode mode, const Destination& destination) override;
  Refusable<View> stage(const HostName& host, const Destination& destination) override;
  Refusable<View> give(const HostName& host, Verb verb) override;
  Refusable<View> resolve(const HostName& host, const ResolveRequest& request) override;
  void await_change(Duration timeout) override;
  // Refused unless the choice still stands as it was offered. Its mark is the confirmation.
  Refusable<View> take(const HostName& host, const MoveChoice& choice);

 private:
  // An empty mark asks for no check.
  Refusable<View> give_if_unchanged(const HostName& host, Verb verb, const std::string& mark);
  Refusable<View> resolve_if_unchanged(const HostName& host, const ResolveRequest& request,
                                       const std::string& mark);
  View view_after(const Record& written);

  Task& task_;
  std::string operator_;
  std::string serial_;
  std::set<BoxName> unresponsive_;  // Boxes that left a dry run unanswered. A drain waits for each only once.
};

}  // namespace rehome
