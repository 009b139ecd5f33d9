// How a hook is declared. The declarations themselves are in hooks/.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

namespace trait {
// A promise rests on it, so a stub that succeeds needs `allow_unsafe_stubs`.
constexpr unsigned safety = 1U;
// It calls no other hook and keeps nothing open between calls, so a script can serve it.
constexpr unsigned leaf = 2U;
// It may have several providers, and never holds a move up.
constexpr unsigned observer = 4U;
// The agent calls it for its box's part in a move.
constexpr unsigned role = 8U;
// It changes something durable, so `fault` is called after it.
constexpr unsigned effect = 16U;
// It serves tests, display or speed. A stub here does not make its caller's answer a stubbed one.
constexpr unsigned seam = 32U;
// It takes as long as the data is large, so only cancellation ends it early.
constexpr unsigned bulk = 64U;
}  // namespace trait

struct HookInfo {
  const char* name;
  unsigned traits;
  const char* contract;

  constexpr bool is(unsigned wanted) const { return (traits & wanted) != 0; }
};

template <class ArgsType, class AnswerType = Nothing>
struct Hook : HookInfo {
  using Args = ArgsType;
  using Answer = AnswerType;

  constexpr Hook(const char* hook_name, unsigned hook_traits, const char* hook_contract)
      : HookInfo{hook_name, hook_traits, hook_contract} {}
};

}  // namespace rehome
