// The list of all hooks, for code that handles them generically: the config parser, the host, `rehome plugin
// verify`, and the commands that list hooks. A new hook must be added to catalogue.cpp before it can be wired
// or called.
#pragma once

#include <vector>

#include "sdk/cpp/hooks/hook.h"

namespace rehome {

// A hook, with its types replaced by functions.
struct CataloguedHook : HookInfo {
  // These two return the JSON Schemas of the arguments and of the answer.
  Value (*args_schema)();
  Value (*answer_schema)();
  // Fails unless the value, such as a stub's `result`, is a valid answer of this hook.
  Status (*check_answer)(const Value&);

  // Returns "store" for "store.get". A hook whose name has no dot is its own group.
  std::string_view group() const;
  std::vector<std::string> trait_names() const;
};

// Returns every hook, in the order of docs/hooks.md. Thread-safe, like find_hook().
const std::vector<CataloguedHook>& catalogue();
// Returns null if there is no hook of that name.
const CataloguedHook* find_hook(std::string_view name);

}  // namespace rehome
