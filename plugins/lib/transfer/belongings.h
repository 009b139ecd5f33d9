// What an instance has beside its directory, as a seal states it.
#pragma once

#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// The data of one item from YAML.
Result<std::string> seal_extra(Context& context, const std::string& item, const MoveMoment& moment);
// `moment` is for the items from YAML, whose hashes go into `seal`.
Result<Carry> gather_carry(Context& context, const Key& key, const Instance& instance,
                           const MoveMoment& moment, Seal& seal);
// The env file, the timers, and what else the row has.
Status describe_carry(Context& context, const Key& key, const Carry& carry, Seal& seal);
// As the next start here would have it.
Status describe_environment(Context& context, const Key& key, const Instance& instance, Seal& seal);

}  // namespace rehome
