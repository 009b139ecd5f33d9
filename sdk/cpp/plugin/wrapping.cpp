#include "sdk/cpp/plugin/wrapping.h"

namespace rehome {

Value with_unknown_fields(const Value& changed, const Value& original, const Value& known) {
  if (changed == known) return original;
  if (changed.kind() != original.kind() || changed.kind() != known.kind()) return changed;
  if (changed.kind() == Value::Kind::list) {
    Value list = Value::list();
    const size_t old_items = std::min(original.items().size(), known.items().size());
    for (size_t i = 0; i < changed.items().size(); ++i) {
      const bool is_unchanged = i < old_items && changed.items()[i] == known.items()[i];
      list.append(is_unchanged ? original.items()[i] : changed.items()[i]);
    }
    return list;
  }
  Value merged = changed;
  for (size_t i = 0; i < original.keys().size(); ++i) {
    const std::string& key = original.keys()[i];
    const Value* edited = changed.find(key);
    if (edited != nullptr) {
      merged.set(key, known.find(key) != nullptr
                          ? with_unknown_fields(*edited, original.items()[i], known[key])
                          : *edited);
    } else if (known.find(key) == nullptr) {
      merged.add(key, original.items()[i]);
    }
  }
  return merged;
}

void pass_on(Provider& provider, const HookInfo& hook) {
  provider.wraps();
  provider.provide(Hook<Value, Value>(hook.name, hook.traits, hook.contract),
                   [](Call& call, const Value& args) { return call.invoke_next(args, {}); });
}

}  // namespace rehome
