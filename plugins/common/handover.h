// What sealer and landing hand each other beside the seal, and how both sides hash the small things.
#pragma once

#include "sdk/model/box.h"
#include "sdk/model/hooks/registry.h"
#include "sdk/model/hooks/runtime.h"
#include "sdk/model/hooks/store.h"
#include "sdk/model/seal.h"

namespace rehome {

// What an instance has outside its directory. It travels as one object of the lane.
struct Carry {
  static constexpr int64_t format = 1;
  std::optional<std::string> env_file;
  std::optional<std::string> minted_key;
  std::vector<Timer> timers;
  std::map<std::string, std::string> extras;  // By item from YAML.
  REHOME_FIELDS(env_file, minted_key, timers, extras)
};

Result<Segment> put_carry(Context& context, const Key& key, const ObjectAddress& address, const Carry& carry);
// Fails unless it is the sealed one.
Result<Carry> get_carry(Context& context, const Key& key, const Seal& seal);

// The rounds that were sent ahead, for a target that has no seal yet.
struct Chain {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  LaneId lane;
  int64_t request = 0;  // The stage request that the last round met.
  std::vector<Round> rounds;
  // In a live move: the seal as it would be now, without its rounds, and the record's revision then.
  std::optional<Seal> forecast;
  int64_t revision = 0;
  REHOME_FIELDS(host, incarnation, lane, request, rounds, forecast, revision)
};

ObjectAddress chain_address(const HostName& host, const LaneId& lane);
Status put_chain(Context& context, const Key& key, const Chain& chain);
Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane);

std::optional<Digest> hash_secret(const Key& key, const std::optional<std::string>& secret);
std::map<std::string, Digest> hash_variables(const Key& key, const Variables& variables);
Digest hash_timers(const Key& key, const std::vector<Timer>& timers);
std::optional<std::string> instance_key_in(const LaunchEnvironment& environment);

// A key that is not there now may be put back, so this waits.
Result<Key> load_box_key(const BoxInfo& box);

// Tells the `read_ahead` hook what this pass is about to read.
void read_ahead(Context& context, std::vector<ObjectAddress> objects);

// Tells the `progress` hook what the coming bytes are for.
void begin_activity(Context& context, const HostName& host, const char* activity, int64_t total);

}  // namespace rehome
