// How a hook is declared. A hook is a named operation that the core or a plugin calls through
// Context::call(), and that the box's YAML wires to a plugin, a script or a stub. The other headers in this
// folder declare the hooks by group, and catalogue.cpp lists them all.
//
// These rules hold for every hook, unless its own comments say otherwise.
//
// Outcomes. A hook answers ok, `wait`, `fail` or `unknown`, as base/error.h describes. "Waits" in a contract
// means that the hook returns the outcome `wait`, and not that it blocks.
//
// Threads. Calls may come from any thread, from several threads at once, and from several processes, since
// commands load the same plugins as the agent. The host serialises one process's calls to a plugin that is
// not re-entrant. Bundled plugins are all re-entrant.
//
// Repeats. The caller may crash before it learns the answer, so any call may be made again.
//
// Deadlines. A call has 60 s unless its wiring says otherwise or it has the `bulk` trait. A provider that
// runs out of time or is cancelled waits with Code::cancelled.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

// The traits of a hook, as bits of HookInfo::traits.
namespace trait {
// One of rehome's guarantees depends on the hook, so a stub that answers ok needs `allow_unsafe_stubs`.
constexpr unsigned safety = 1U;
// The hook calls no other hook and keeps nothing open between calls, so a script can serve it.
constexpr unsigned leaf = 2U;
// The hook may have several providers, and never delays a move.
constexpr unsigned observer = 4U;
// The agent calls the hook to play this box's part in a move.
constexpr unsigned role = 8U;
// The hook changes something durable, so the host calls `fault` after each call that succeeds.
constexpr unsigned effect = 16U;
// The hook exists for tests, display or speed. A stub on it does not mark its caller's answer as stubbed.
constexpr unsigned seam = 32U;
// The hook's run time grows with the data, so by default it has no deadline, and only cancellation ends it
// early.
constexpr unsigned bulk = 64U;
// A second call does not do the same as the first, although the hook changes nothing durable.
constexpr unsigned once = 128U;
// An entry for the hook's whole group wires it only to a plugin. A script, a stub or an extension gets it
// only from an entry that names it, since one that was written for the group may not expect its arguments.
constexpr unsigned by_name = 256U;
}  // namespace trait

// A hook without its types.
struct HookInfo {
  const char* name;  // As YAML and the ABI spell it, such as "store.get".
  unsigned traits;
  const char* contract;  // For plugin authors. It is copied into docs/hooks.md and `rehome plugin catalogue`.

  // Returns whether the hook has any of the `wanted` traits.
  constexpr bool is(unsigned wanted) const { return (traits & wanted) != 0; }
  // Returns whether a caller may safely be told to wait, or that the call failed, after it has succeeded.
  constexpr bool is_repeatable() const { return !is(trait::once) && (is(trait::leaf) || !is(trait::effect)); }
};

// A hook with the types of its arguments and its answer. Their field names are part of the plugin interface,
// so fields may be added but never renamed or removed.
template <class ArgsType, class AnswerType = Nothing>
struct Hook : HookInfo {
  using Args = ArgsType;
  using Answer = AnswerType;

  constexpr Hook(const char* hook_name, unsigned hook_traits, const char* hook_contract)
      : HookInfo{hook_name, hook_traits, hook_contract} {}
};

}  // namespace rehome
