// Helpers for a plugin that passes calls on to the next provider: the one that it is wired `around`, or the
// bundled one that it replaces.
//
//   Result<RoleAnswer> seal(Call& call, const RoleRequest& request, const Next<RoleHook>& next) {
//     return next(request);
//   }
//   wrap(provider, hooks::sealer, seal);
//
// A later rehome may add fields to a hook's types. Call::next() would drop those, because the plugin's
// structs lack them. These helpers keep them, in both directions.
#pragma once

#include "sdk/cpp/plugin/provider.h"

namespace rehome {

// Calls the next provider with the given arguments and the call's own streams. Use it on one thread at a
// time.
template <class HookType>
using Next = std::function<Result<typename HookType::Answer>(const typename HookType::Args&)>;

// Returns `changed` with the fields that `original` has and `known` lacks. `known` is `original` after a
// round trip through a struct, and `changed` is that struct after any edits. An item of a list keeps such
// fields only if it is unchanged and in its old place.
Value with_unknown_fields(const Value& changed, const Value& original, const Value& known);

// Provides the hook by passing each call on as it is.
void pass_on(Provider& provider, const HookInfo& hook);

// Provides the hook with `handle`, which takes (Call&, const Args&, const Next<HookType>&) and returns
// Result<Answer>. `needs` and `can_use` list only what `handle` itself calls, as in Provider::provide().
template <class Args, class Answer, class Handle>
void wrap(Provider& provider, const Hook<Args, Answer>& hook, Handle handle,
          const Provider::Hooks& needs = {}, const Provider::Hooks& can_use = {}) {
  const auto untyped = [handle, name = hook.name](Call& call, const Value& given) -> Result<Value> {
    const Args args = TRY(decode<Args>(given));
    Value answered;
    Value known;
    const Next<Hook<Args, Answer>> next = [&](const Args& passed) -> Result<Answer> {
      answered = TRY(call.invoke_next(with_unknown_fields(encode(passed), given, encode(args)), {}));
      Result<Answer> answer = decode<Answer>(answered);
      // The next provider may have done its work, so this is not a plain failure.
      if (!answer)
        return Failure(Error{Outcome::unknown, Code::other, text("{} gave a malformed result", name),
                             answer.error().reason});
      known = encode(*answer);
      return answer;
    };
    const Answer own = TRY(handle(call, args, next));
    return with_unknown_fields(encode(own), answered, known);
  };
  provider.wraps();
  provider.provide(Hook<Value, Value>(hook.name, hook.traits, hook.contract), untyped, needs, can_use);
}

}  // namespace rehome
