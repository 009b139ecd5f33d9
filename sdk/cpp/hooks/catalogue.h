// Every hook there is.
#pragma once

#include <vector>

#include "sdk/cpp/hooks/hook.h"

namespace rehome {

struct CataloguedHook : HookInfo {
  Value (*args_schema)();
  Value (*answer_schema)();
  // Whether a value, such as a stub's result, is an answer that the hook may give.
  Status (*check_answer)(const Value&);

  // "store" for "store.get". A hook with no dot is its own group.
  std::string_view group() const;
  std::vector<std::string> trait_names() const;
};

const std::vector<CataloguedHook>& catalogue();
const CataloguedHook* find_hook(std::string_view name);

}  // namespace rehome
