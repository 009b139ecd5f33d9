// The host's side of the C ABI in rehome/plugin.h: it implements the functions that a plugin calls, and makes
// a call into a plugin. InProcessPlugin and `rehome plugin verify` use it.
#pragma once

#include <functional>

#include "core/host/task.h"
#include "rehome/plugin.h"

namespace rehome {

// What the host offers a plugin during one call: the implementations behind rehome_host's `time_left_ms`,
// `log`, `is_wired`, `invoke` and `next`. The plugin may call them from any of its threads. By default no
// hook is available.
struct HostServices {
  std::function<Duration()> time_left;
  std::function<void(Level, std::string_view)> log;
  std::function<bool(std::string_view hook)> is_wired = [](std::string_view) { return false; };
  std::function<HookReply(std::string_view hook, const Value& args, const Streams&, Duration timeout)>
      invoke = [](std::string_view, const Value&, const Streams&, Duration) {
        return HookReply{
            failure(Code::forbidden, "a plugin may call no hook while it starts or is isolated")};
      };
  std::function<HookReply(const Value& args, const Streams&, Duration timeout)> next =
      [](const Value&, const Streams&, Duration) {
        return HookReply{failure(
            Code::forbidden,
            "this call has no next provider; declare REHOME_WRAPS, and wire the plugin under 'around'")};
      };
};

// Returns services that pass each request on to `task`, which must outlive them.
HostServices services_of(Task& task);

// Builds a rehome_call and passes it to `enter`, which hands it to the plugin. Returns the plugin's result or
// its error. If one of the streams failed, it returns that error instead. Errors are not redacted yet.
Result<Value> call_through_abi(const HostServices& services, const char* hook, const Value& args,
                               const Streams& streams,
                               const std::function<rehome_outcome(const rehome_call*)>& enter);

}  // namespace rehome
