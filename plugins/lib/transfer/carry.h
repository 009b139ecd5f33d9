// The carry: what an instance has outside its directory, such as its env file and timers. The sealer, the
// rollback and the standby plugin gather it and describe it in a seal. The landing and the exporter read it.
//
// A seal holds only keyed hashes of these values. Both ends of a move compute them with the functions here.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// Stored as one encrypted object in the lane. An empty optional means that the file does not exist.
struct Carry {
  static constexpr int64_t format = 1;
  std::optional<std::string> env_file;
  std::optional<std::string> minted_key;  // The instance key, if rehome generated it.
  std::vector<Timer> timers;
  std::map<std::string, std::string> extras;  // The data of each item from YAML, by name.
  std::optional<std::string> env_format;      // The content of Instance::env_format_file.
  REHOME_FIELDS(env_file, minted_key, timers, extras, env_format)
};

// Encrypts and stores the carry. Returns the value for Seal::carry.
Result<Segment> put_carry(Context& context, const Key& key, const ObjectAddress& address, const Carry& carry);
// Downloads the carry that `seal` lists. Fails with Code::corrupt if it is missing or has another digest.
Result<Carry> get_carry(Context& context, const Key& key, const Seal& seal);

// Returns the keyed hash of a secret, or nothing for an absent one.
std::optional<Digest> hash_secret(const Key& key, const std::optional<std::string>& secret);
// Returns the value for Seal::env_file. The hash covers the file's format, so a release that knows no formats
// refuses to land a file that has one.
std::optional<Digest> hash_env_file(const Key& key, const Carry& carry);
// Returns a carry with only the env file and its format, as they are on this box.
Result<Carry> read_env_files(const Instance& instance);
// These two return the values for Seal::environment and Seal::timers.
std::map<std::string, Digest> hash_variables(const Key& key, const Variables& variables);
Digest hash_timers(const Key& key, const std::vector<Timer>& timers);
// Returns the instance key that the app would be started with, if any.
std::optional<std::string> instance_key_in(const LaunchEnvironment& environment);

// Calls item.seal for one item from YAML, and returns its data. Fails if that exceeds `item_data_limit`.
Result<std::string> seal_extra_item(Context& context, const std::string& item, const MoveMoment& moment);
// Reads the whole carry from this box, and sets `seal.extras` and `seal.asleep_since`. `moment` is passed to
// the items from YAML.
Result<Carry> gather_carry(Call& call, const Key& key, const Instance& instance, const MoveMoment& moment,
                           Seal& seal);
// Sets the seal's fields for the env file and the timers, and copies `next_due` and `replication` from the
// row.
Status describe_carry(Context& context, const Key& key, const Carry& carry, Seal& seal);
// Sets the seal's fields for the launch environment, as the next start on this box would have it.
Status describe_environment(Context& context, const Key& key, const Instance& instance, Seal& seal);
// Sets the seal's fields for the build that this box runs.
Status describe_carried_build(Context& context, const PlacedInstance& placed, Seal& seal);

}  // namespace rehome
