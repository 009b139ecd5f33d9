#include "plugins/lib/transfer/carry.h"

#include "plugins/lib/role/sleeping.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lane_keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Result<Segment> put_carry(Context& context, const Key& key, const ObjectAddress& address,
                          const Carry& carry) {
  const std::string bytes = key.encrypt(to_document(carry));
  TRY(put_bytes(context, address, bytes));
  return Segment{address.key, static_cast<int64_t>(bytes.size()), sha256(bytes)};
}

Result<Carry> get_carry(Context& context, const Key& key, const Seal& seal) {
  const std::string store = TRY(trusted_url(key, seal.lane.store));
  const ObjectAddress address{store, seal.carry.key};
  // A store may be slow to show a new object, so wait for it. But no sealer writes outside a lane, so an
  // object with any other key is not worth waiting for.
  const std::optional<StoredBytes> stored =
      TRY(keys::is_in_lane(address.key) ? get_expected_bytes(context, address) : get_bytes(context, address));
  if (!stored || sha256(stored->bytes) != seal.carry.digest) {
    return failure(Code::corrupt, "the staged object {} is missing or not the sealed one", seal.carry.key);
  }
  const std::string plain = TRY(key.decrypt(stored->bytes));
  return from_document<Carry>(plain, seal.carry.key);
}

std::optional<Digest> hash_secret(const Key& key, const std::optional<std::string>& secret) {
  return secret ? std::optional(key.keyed_hash("secret", *secret)) : std::nullopt;
}

std::optional<Digest> hash_env_file(const Key& key, const Carry& carry) {
  if (!carry.env_format) return hash_secret(key, carry.env_file);
  return key.keyed_hash(
      "env-file", text("{}:{}{}", carry.env_format->size(), *carry.env_format, carry.env_file.value_or("")));
}

Result<Carry> read_env_files(const Instance& instance) {
  Carry carry;
  carry.env_file = TRY(read_if_present(instance.env_file));
  carry.env_format = TRY(read_if_present(instance.env_format_file));
  return carry;
}

std::map<std::string, Digest> hash_variables(const Key& key, const Variables& variables) {
  std::map<std::string, Digest> hashes;
  for (const auto& [name, value] : variables)
    hashes[name] = key.keyed_hash("variable", text("{}={}", name, value));
  return hashes;
}

Digest hash_timers(const Key& key, const std::vector<Timer>& timers) {
  std::string lines;
  for (const Timer& timer : timers) {
    lines += text("{} {} {} {}:{}\n", timer.name, timer.every.count(), timer.due.unix_ms, timer.post.size(),
                  timer.post);
    // A release that knows no cron timers leaves this out, and so refuses to land one.
    if (!timer.cron.empty()) lines += text("  in {} at {}\n", timer.time_zone, timer.cron);
  }
  return key.keyed_hash("timers", lines);
}

std::optional<std::string> instance_key_in(const LaunchEnvironment& environment) {
  const auto found = environment.variables.find(instance_key_variable);
  return found != environment.variables.end() ? std::optional(found->second) : std::nullopt;
}

Result<std::string> seal_extra_item(Context& context, const std::string& item, const MoveMoment& moment) {
  Result<ItemData> sealed = context.call(hooks::item_seal, {item, moment});
  if (sealed && sealed->data.size() > item_data_limit)
    sealed = failure(Code::invalid, "its `seal` gives more than the {} that an item may have",
                     format_bytes(item_data_limit));
  if (!sealed) sealed.error().reason = text("item {}: {}", item, sealed.error().reason);
  return TRY(std::move(sealed)).data;
}

Result<Carry> gather_carry(Call& call, const Key& key, const Instance& instance, const MoveMoment& moment,
                           Seal& seal) {
  Carry carry = TRY(read_env_files(instance));
  carry.minted_key = TRY(read_if_present(instance.key_file));
  carry.timers = TRY(call.call(hooks::registry_timers, {instance.host})).timers;
  seal.asleep_since = asleep_since(call, instance.host, seal.incarnation);
  for (const std::string& item : instance.app.items) {
    carry.extras[item] = TRY(seal_extra_item(call, item, moment));
    seal.extras[item] = hash_secret(key, carry.extras[item]).value();
  }
  return carry;
}

Status describe_carry(Context& context, const Key& key, const Carry& carry, Seal& seal) {
  seal.env_file = hash_env_file(key, carry);
  seal.timers = hash_timers(key, carry.timers);
  if (const std::optional<Row> row = TRY(context.call(hooks::registry_row, {seal.host})).row) {
    seal.next_due = row->next_due;
    seal.replication_off = row->replication == 0ms;
    seal.replication = seal.replication_off ? std::nullopt : row->replication;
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

Status describe_carried_build(Context& context, const PlacedInstance& placed, Seal& seal) {
  CarriedBuild carried;
  if (placed.instance.app.builds) {
    carried = TRY(context.call(hooks::builds_carry, placed));
    seal.build = carried.build ? carried.build->version.str() : "";
  } else {
    seal.build = TRY(context.call(hooks::runtime_version, {placed.instance})).build;
  }
  seal.build_state = carried.state;
  seal.published_build = carried.build;
  return {};
}

}  // namespace rehome
