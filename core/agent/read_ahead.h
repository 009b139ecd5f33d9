// Serves the `read_ahead` hook for one pass of a role, so that its reads share their round trips.
#pragma once

#include <future>
#include <map>
#include <mutex>

#include "core/host/task.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// A read of an announced object gets what the store had after the announcement, unless the pass has written
// the object since. A fetch that went wrong counts for nothing, and the read is then made as usual.
class ReadAhead final : public Interceptor {
 public:
  explicit ReadAhead(const Task& pass) : fetching_(pass, Task::no_deadline) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;

 private:
  using Address = std::pair<std::string, std::string>;
  using Fetch = std::shared_future<Result<std::optional<StoredBytes>>>;

  void begin(const ObjectAddress& address);
  std::optional<Fetch> find(const Address& address, bool forget);

  Task fetching_;
  std::mutex mutex_;
  // Last, because its destruction waits for the fetches.
  std::map<Address, Fetch> fetches_;
};

}  // namespace rehome
