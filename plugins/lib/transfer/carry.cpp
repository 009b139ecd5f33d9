#include "plugins/lib/transfer/carry.h"

#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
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
  // No sealer writes outside a lane, so such an object is not worth waiting for.
  const std::optional<StoredBytes> stored =
      TRY(address.key.starts_with(keys::lanes) ? get_expected_bytes(context, address)
                                               : get_bytes(context, address));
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
  }
  return key.keyed_hash("timers", lines);
}

std::optional<std::string> instance_key_in(const LaunchEnvironment& environment) {
  const auto found = environment.variables.find(instance_key_variable);
  return found != environment.variables.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace rehome
