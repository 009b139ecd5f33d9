// The host's side of the C ABI.
#pragma once

#include <functional>

#include "core/host/task.h"
#include "rehome/plugin.h"

namespace rehome {

// What stands behind the host's functions during one call. By default no hook is within reach.
struct HostServices {
  std::function<Duration()> time_left;
  std::function<void(Level, std::string_view)> log;
  std::function<bool(std::string_view hook)> is_wired = [](std::string_view) { return false; };
  std::function<HookReply(std::string_view hook, const Value& args, const Streams&, Duration timeout)>
      invoke = [](std::string_view, const Value&, const Streams&, Duration) {
        return HookReply{
            failure(Code::forbidden, "a plugin may call no hook while it starts or is isolated")};
      };
};

// Borrows the task.
HostServices services_of(Task& task);

// Builds a rehome_call, lets `enter` pass it to a plugin, and gives what came of it. An error is as the
// plugin wrote it, and has yet to be redacted.
Result<Value> call_through_abi(const HostServices& services, const char* hook, const Value& args,
                               const Streams& streams,
                               const std::function<rehome_outcome(const rehome_call*)>& enter);

inline Result<Value> call_through_abi(Task& task, const char* hook, const Value& args, const Streams& streams,
                                      const std::function<rehome_outcome(const rehome_call*)>& enter) {
  return call_through_abi(services_of(task), hook, args, streams, enter);
}

}  // namespace rehome
