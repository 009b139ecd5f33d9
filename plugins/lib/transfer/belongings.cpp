#include "plugins/lib/transfer/belongings.h"

#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/hooks/items.h"

namespace rehome {
Result<std::string> seal_extra(Context& context, const std::string& item, const MoveMoment& moment) {
  Result<ItemData> sealed = context.call(hooks::item_seal, {item, moment});
  if (sealed && sealed->data.size() > item_data_limit)
    sealed = failure(Code::invalid, "its `seal` gives more than the {} that an item may have",
                     format_bytes(item_data_limit));
  if (!sealed) sealed.error().reason = text("item {}: {}", item, sealed.error().reason);
  return TRY(std::move(sealed)).data;
}

Result<Carry> gather_carry(Context& context, const Key& key, const Instance& instance,
                           const MoveMoment& moment, Seal& seal) {
  Carry carry = TRY(read_env_files(instance));
  carry.minted_key = TRY(read_if_present(instance.key_file));
  carry.timers = TRY(context.call(hooks::registry_timers, {instance.host})).timers;
  for (const std::string& item : instance.app.items) {
    carry.extras[item] = TRY(seal_extra(context, item, moment));
    seal.extras[item] = hash_secret(key, carry.extras[item]).value();
  }
  return carry;
}

Status describe_carry(Context& context, const Key& key, const Carry& carry, Seal& seal) {
  seal.env_file = hash_env_file(key, carry);
  seal.timers = hash_timers(key, carry.timers);
  if (const std::optional<Row> row = TRY(context.call(hooks::registry_row, {seal.host})).row) {
    seal.next_due = row->next_due;
    seal.replication = row->replication;
  }
  return {};
}

Status describe_environment(Context& context, const Key& key, const Instance& instance, Seal& seal) {
  const LaunchEnvironment environment = TRY(context.call(hooks::runtime_environment, {instance}));
  seal.environment = hash_variables(key, environment.variables);
  seal.box_variables = environment.box_variables;
  seal.instance_key = hash_secret(key, instance_key_in(environment));
  return {};
}

}  // namespace rehome
