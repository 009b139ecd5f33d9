// One call of a hook that has extensions: its `before` list, then its provider inside its `around` list, and
// then its `after` list. docs/config.md says what each may do; this class enforces it.
#pragma once

#include "core/host/wiring.h"

namespace rehome {

// Returns whether an extension takes part in calls of `hook`. A plugin that extends a whole group is left out
// of the hooks that it does not provide. Finding that out may start the plugin.
bool extends(const Wiring& wiring, const Binding& extension, std::string_view hook);

// Wiring makes one for each call. `whole` and `provider` must outlive it.
class ExtendedCall {
 public:
  ExtendedCall(const Binding& whole, const BoundProvider& provider) : whole_(whole), provider_(provider) {}

  // `task` is the one that serves the hook. Errors are redacted.
  Result<Value> run(Task& task, const Value& args, const Streams& streams) const;

 private:
  // Calls the wrapper at `index` of the `around` list, or the provider if the list has ended.
  Result<Value> call_from(size_t index, Task& caller, const Value& args, const Streams& streams) const;
  // Calls an extension of the `before` list, or with the provider's `answer` one of the `after` list.
  static Status consult(Task& caller, const Binding& extension, const Value& args,
                        const Result<Value>* answer);

  const Binding& whole_;
  const BoundProvider& provider_;
};

}  // namespace rehome
