// Writing a bundled plugin with typed hooks. It crosses the same C ABI as anybody's.
//
//   Result<Answer> get(Call& call, const Args& args) { ... }
//
//   sdk::Plugin describe() {
//     Provider provider("example");
//     provider.provide(hooks::store_get, get);
//     return provider.plugin();
//   }
//   REHOME_EXPORT_PLUGIN(describe)
#pragma once

#include <memory>
#include <vector>

#include "rehome/plugin.hpp"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Bundled plugins are re-entrant: each guards its own state.
class Provider {
 public:
  using Hooks = std::vector<HookInfo>;
  using MakeState = std::function<Result<std::shared_ptr<void>>(const Setup&)>;

  explicit Provider(const char* name);

  // Makes, when the plugin starts, what `Call::state` gives. Every command starts the plugins that it
  // uses, so this is quick and changes nothing on disk.
  void keep(MakeState make_state);
  void config_schema(const char* schema) { plugin_.config_schema(schema); }

  // `handle` takes (Call&, const Args&) and returns Result<Answer>, or Status for a hook with no answer.
  template <class Args, class Answer, class Handle>
  void provide(const Hook<Args, Answer>& hook, Handle handle, const Hooks& needs = {},
               const Hooks& can_use = {}) {
    const auto untyped = [handle](Call& call, const Value& value) -> Result<Value> {
      const Args args = TRY(decode<Args>(value));
      if constexpr (std::is_same_v<Answer, Nothing>) {
        TRY(handle(call, args));
        return Value();
      } else {
        return encode<Answer>(TRY(handle(call, args)));
      }
    };
    provide_untyped(hook, untyped, needs, can_use);
  }

  sdk::Plugin plugin() const { return plugin_; }

 private:
  using Untyped = std::function<Result<Value>(Call&, const Value&)>;
  void provide_untyped(const HookInfo& hook, Untyped handle, const Hooks& needs, const Hooks& can_use);

  sdk::Plugin plugin_;
};

}  // namespace rehome
