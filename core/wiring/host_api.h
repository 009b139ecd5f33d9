// The host's side of the C ABI.
#pragma once

#include <functional>

#include "core/wiring/task.h"
#include "rehome/plugin.h"

namespace rehome {

// Builds a rehome_call for `task`, lets `enter` pass it to a plugin, and gives what came of it.
Result<Value> call_across(Task& task, const char* hook, const Value& args, const Streams& streams,
                          const std::function<rehome_outcome(const rehome_call*)>& enter);

}  // namespace rehome
