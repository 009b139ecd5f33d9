#include "core/host/resident.h"

namespace rehome {

Result<std::unique_ptr<Resident>> Resident::start(const rehome_plugin& plugin, const Services& services,
                                                  const Value& setup) {
  void* state = nullptr;
  if (plugin.start != nullptr)
    TRY(call_across(services, "start", setup, {},
                    [&](const rehome_call* call) { return plugin.start(call, &state); }));
  return std::make_unique<Resident>(plugin, state);
}

Resident::Resident(const rehome_plugin& plugin, void* state) : plugin_(plugin), state_(state) {
  for (const rehome_hook* const* each = plugin.hooks; *each != nullptr; ++each)
    hooks_.emplace((*each)->name, *each);
}

Resident::~Resident() {
  if (plugin_.stop != nullptr) plugin_.stop(state_);
}

Result<Value> Resident::call(const Services& services, std::string_view hook, const Value& args,
                             const Streams& streams) {
  const auto found = hooks_.find(hook);
  if (found == hooks_.end())
    return failure(Code::unavailable, "plugin {} does not provide {}", plugin_.name, hook);
  const rehome_hook& provided = *found->second;
  std::unique_lock turn(one_at_a_time_, std::defer_lock);
  while ((plugin_.flags & REHOME_REENTRANT) == 0 && !turn.try_lock_for(20ms)) {
    if (services.time_left() == 0ms)
      return waiting(Code::cancelled, "no time was left to call plugin {}", plugin_.name);
  }
  return call_across(services, provided.name, args, streams,
                     [&](const rehome_call* call) { return provided.handle(state_, call); });
}

}  // namespace rehome
