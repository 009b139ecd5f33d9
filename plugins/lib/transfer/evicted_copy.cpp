#include "plugins/lib/transfer/evicted_copy.h"

#include <charconv>

#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

constexpr std::string_view evicted_purpose = "evicted";

std::string evicted_lane_prefix(const Incarnation& incarnation) {
  return text("{}{}-", keys::evicted_lane_mark(), sha256(incarnation.str()).str().substr(0, 12));
}

Result<EvictedCopy> open_evicted_copy(const Key& key, const std::optional<StoredBytes>& stored,
                                      const ObjectAddress& address, const HostName& host,
                                      const LaneId& lane) {
  if (!stored) return failure(Code::corrupt, "{} is missing from the store", address.key);
  EvictedCopy copy = TRY(open_document<EvictedCopy>(key, evicted_purpose, stored->bytes, address.key));
  const Seal& contents = copy.contents;
  if (contents.host != host || contents.lane.id != lane)
    return unreadable(address.key, "it is another host's or lane's");
  if (contents.rounds.empty() || !contents.copied_at) return unreadable(address.key, "it has no round");
  return copy;
}

}  // namespace

LaneId new_evicted_lane(const Record& record) {
  return LaneId::parse(
             text("{}{}-{}", evicted_lane_prefix(record.incarnation), record.generation, random_hex(8)))
      .value();
}

bool is_evicted_lane(std::string_view lane) { return lane.starts_with(keys::evicted_lane_mark()); }

std::optional<int64_t> generation_of_evicted_lane(std::string_view lane, const Incarnation& incarnation) {
  const std::string prefix = evicted_lane_prefix(incarnation);
  if (!lane.starts_with(prefix)) return std::nullopt;
  int64_t generation = 0;
  const auto read = std::from_chars(lane.data() + prefix.size(), lane.data() + lane.size(), generation);
  return read.ec == std::errc() ? std::optional(generation) : std::nullopt;
}

ObjectAddress evicted_copy_address(const std::string& store, const HostName& host, const LaneId& lane) {
  return {store, keys::lane(host, lane) + "copy.age"};
}

ObjectAddress evicted_description_address(const HostName& host, const LaneId& lane) {
  return keys::control(text("{}{}/{}/latest.age", keys::moves, host, lane));
}

Status put_evicted_copy(Context& context, const Key& key, const ObjectAddress& address,
                        const EvictedCopy& copy) {
  return put_bytes(context, address, close_document(key, evicted_purpose, copy));
}

Result<EvictedCopy> read_evicted_copy(Context& context, const Key& key, const std::string& store,
                                      const HostName& host, const LaneId& lane) {
  const ObjectAddress address = evicted_copy_address(store, host, lane);
  return open_evicted_copy(key, TRY(get_bytes(context, address)), address, host, lane);
}

Result<Lane> locate_evicted_lane(Context& context, const Key& key, const BoxInfo& box, const HostName& host,
                                 const Lane& cited) {
  const std::string store = TRY(trusted_url(key, cited.store));
  const Result<EvictedCopy> there = read_evicted_copy(context, key, store, host, cited.id);
  if (there) return cited;
  if (store != box.data_store && read_evicted_copy(context, key, box.data_store, host, cited.id))
    return Lane{cited.id, sign_data_store(key, box.data_store)};
  return Failure(there.error());
}

Result<EvictedCopy> read_latest_evicted_copy(Context& context, const Key& key, const std::string& store,
                                             const HostName& host, const LaneId& lane) {
  const ObjectAddress address = evicted_description_address(host, lane);
  if (const std::optional<StoredBytes> stored = TRY(get_bytes(context, address))) {
    Result<EvictedCopy> latest = open_evicted_copy(key, stored, address, host, lane);
    if (latest) return latest;
    context.log(Level::warning,
                text("{}: its timers and variables are taken as they were when it was evicted: {}", host,
                     latest.error()));
  }
  return read_evicted_copy(context, key, store, host, lane);
}

}  // namespace rehome
