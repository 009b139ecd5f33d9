// Provider lets a plugin implement hooks with typed structs. The result is an ordinary plugin, which the host
// loads through the C ABI. wrapping.h has more for a plugin that passes calls on to the next provider.
//
//   Result<Answer> get(Call& call, const Args& args) { ... }
//
//   sdk::Plugin describe() {
//     Provider provider("example", "1.0.0");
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

// Builds a plugin's description. The plugin is declared re-entrant: its handlers may run on several threads
// at once, and must guard any state that they share.
class Provider {
 public:
  using Hooks = std::vector<HookInfo>;
  using MakeState = std::function<Result<std::shared_ptr<void>>(const Setup&)>;

  // Both strings must be literals. A bundled plugin has rehome's own version.
  explicit Provider(const char* name, const char* version = release_version());

  // Sets the function that makes the plugin's state when the plugin starts; handlers get it from
  // Call::state(). Every command starts the plugins that it uses, so the function must be quick and must
  // change nothing on disk. If it fails, the plugin refuses every call.
  void keep(MakeState make_state);
  // Sets the JSON Schema of the plugin's `config`, which must be a string literal. By default no key is
  // allowed.
  void config_schema(const char* schema) { plugin_.config_schema(schema); }
  // Declares that the handlers call Call::next().
  void wraps() { plugin_.wraps(); }
  // Sets a background service, which the agent runs on a thread of its own. It must return soon after
  // Call::time_left() has become zero. After an earlier error it is run again.
  void service(std::function<Status(Call&)> serve);

  // Registers the handler of a hook. `handle` takes (Call&, const Args&) and returns Result<Answer>, or
  // Status if the hook has no answer. `needs` lists the hooks that it cannot work without, which decides
  // whether a role is armed. `can_use` lists those that it calls only if they are wired.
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
