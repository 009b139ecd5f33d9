// What an instance has outside its directory, and how both sides of a move hash it.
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

// It travels as one object of the lane.
struct Carry {
  static constexpr int64_t format = 1;
  std::optional<std::string> env_file;
  std::optional<std::string> minted_key;
  std::vector<Timer> timers;
  std::map<std::string, std::string> extras;  // By item from YAML.
  std::optional<std::string> env_format;      // The content of Instance::env_format_file.
  REHOME_FIELDS(env_file, minted_key, timers, extras, env_format)
};

Result<Segment> put_carry(Context& context, const Key& key, const ObjectAddress& address, const Carry& carry);
// Fails unless it is the sealed one.
Result<Carry> get_carry(Context& context, const Key& key, const Seal& seal);

std::optional<Digest> hash_secret(const Key& key, const std::optional<std::string>& secret);
// For Seal::env_file. It covers the format, so a release that knows no formats refuses to land the file.
std::optional<Digest> hash_env_file(const Key& key, const Carry& carry);
// A carry with only the env file and its format, as they are on this box.
Result<Carry> read_env_files(const Instance& instance);
std::map<std::string, Digest> hash_variables(const Key& key, const Variables& variables);
Digest hash_timers(const Key& key, const std::vector<Timer>& timers);
std::optional<std::string> instance_key_in(const LaunchEnvironment& environment);

// The data of one item from YAML.
Result<std::string> seal_extra_item(Context& context, const std::string& item, const MoveMoment& moment);
// `moment` is for the items from YAML, whose hashes go into `seal`.
Result<Carry> gather_carry(Context& context, const Key& key, const Instance& instance,
                           const MoveMoment& moment, Seal& seal);
// The env file, the timers, and what else the row has.
Status describe_carry(Context& context, const Key& key, const Carry& carry, Seal& seal);
// As the next start here would have it.
Status describe_environment(Context& context, const Key& key, const Instance& instance, Seal& seal);
Status describe_build(Context& context, const PlacedInstance& placed, Seal& seal);

}  // namespace rehome
