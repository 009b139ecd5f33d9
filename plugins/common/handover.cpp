#include "plugins/common/handover.h"

#include "sdk/model/fleet.h"
#include "sdk/model/hooks/seams.h"
#include "sdk/model/keys.h"
#include "sdk/model/objects.h"

namespace rehome {
namespace {

constexpr std::string_view chain_purpose = "chain";

}  // namespace

Result<Segment> put_carry(Context& context, const Key& key, const ObjectAddress& address,
                          const Carry& carry) {
  const std::string bytes = key.encrypt(to_document(carry));
  TRY(put_bytes(context, address, bytes));
  return Segment{address.key, static_cast<int64_t>(bytes.size()), sha256(bytes)};
}

Result<Carry> get_carry(Context& context, const Key& key, const Seal& seal) {
  const std::string store = TRY(trusted_url(key, seal.lane.store));
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, {store, seal.carry.key}));
  if (!stored || sha256(stored->bytes) != seal.carry.digest) {
    return failure(Code::corrupt, "the staged object {} is missing or not the sealed one", seal.carry.key);
  }
  const std::string plain = TRY(key.decrypt(stored->bytes));
  return from_document<Carry>(plain, seal.carry.key);
}

ObjectAddress chain_address(const HostName& host, const LaneId& lane) {
  return keys::control(text("moves/{}/{}/chain.age", host, lane));
}

Status put_chain(Context& context, const Key& key, const Chain& chain) {
  return put_bytes(context, chain_address(chain.host, chain.lane),
                   key.close_envelope(chain_purpose, to_document(chain)));
}

Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane) {
  const ObjectAddress address = chain_address(record.host, lane);
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  const Result<std::string> body = key.open_envelope(chain_purpose, stored->bytes);
  if (!body) return unreadable(address.key, body.error().reason);
  Chain chain = TRY(from_document<Chain>(*body, address.key));
  if (chain.host != record.host || chain.incarnation != record.incarnation || chain.lane != lane) {
    return unreadable(address.key, "it belongs to another instance or lane");
  }
  return chain;
}

std::optional<Digest> hash_secret(const Key& key, const std::optional<std::string>& secret) {
  return secret ? std::optional(key.keyed_hash("secret", *secret)) : std::nullopt;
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

Result<Key> load_box_key(const BoxInfo& box) {
  Result<Key> key = Key::load(box.key_file);
  if (key) return key;
  return caused_by(waiting(Code::unavailable, "box {} cannot read its key_file", box.name),
                   key.error().str());
}

void read_ahead(Context& context, std::vector<ObjectAddress> objects) {
  static_cast<void>(context.call_if_wired(hooks::read_ahead, {std::move(objects)}));
}

void begin_activity(Context& context, const HostName& host, const char* activity, int64_t total) {
  static_cast<void>(context.call_if_wired(hooks::progress, {host, 0, activity, total}));
}

}  // namespace rehome
