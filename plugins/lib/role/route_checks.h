// Has the router test that requests could follow a move. The source and the landing each keep one of these.
#pragma once

#include <map>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Thread-safe.
class RouteChecks {
 public:
  // The record must have a move. A drain's sleeping instances of one app share a test that has just passed
  // between the same boxes, since each test costs a connection from one edge to the other.
  Status check(Call& call, const Record& record, const Instance& instance);

 private:
  Mutex mutex_;
  std::map<std::tuple<AppName, BoxName, BoxName>, Deadline> passed_ GUARDED_BY(mutex_);
};

}  // namespace rehome
