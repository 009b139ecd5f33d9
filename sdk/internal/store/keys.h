// The layout of the store: the key of each object that more than one component reads or writes.
// docs/formats-state.md says what each object holds, and who writes it. A constant that ends in '/' is a
// prefix to list.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/names.h"

namespace rehome::keys {

constexpr const char* records = "records/";
constexpr const char* fleet = "fleet/";
constexpr const char* lanes = "lanes/";
// Holds the lanes of evicted instances. They are apart from the others, where neither an older `rehome prune`
// nor a cleanup of `lanes/` finds them.
constexpr const char* evicted_lanes = "evicted/";
constexpr const char* moves = "moves/";
constexpr const char* standby_copies = "standby/";
constexpr const char* tokens = "tokens/";
// Holds the fingerprint of the deployment's key.
constexpr const char* deployment = "deployment.json";
// Holds the slots that limit how many moves run at once.
constexpr const char* move_lock = "lock.json";
// Lists the boxes that take no new instances.
constexpr const char* cordons = "cordons.json";
// Rewritten on every change to a record or a report. Agents watch this one object instead of polling all
// records.
constexpr const char* serial = "serial";
// Announces `rehome store move`. It is among the records, so that agents find it without another request.
constexpr const char* store_move = "records/store.moving";
// Says which watcher pages about which cause.
constexpr const char* watch_claims = "watch.json";

// Returns the address of a key in the control store.
inline ObjectAddress control(std::string key) { return {"", std::move(key)}; }

inline ObjectAddress record(const HostName& host) { return control(text("{}{}.json", records, host)); }
inline ObjectAddress fleet_entry(const BoxName& box) { return control(text("{}{}.json", fleet, box)); }
inline ObjectAddress settings(const HostName& host) { return control(text("settings/{}.age", host)); }
inline ObjectAddress settings_ack(const HostName& host, const BoxName& box) {
  return control(text("acks/{}/{}.json", host, box));
}

// The result of the test of a directory store between two boxes. The order of the boxes does not matter.
inline ObjectAddress store_proof(const BoxName& one, const BoxName& other) {
  return control(text("proofs/{}/{}.json", one < other ? one : other, one < other ? other : one));
}
// The prefix below which an empty object asks `box` to take part in such a test.
inline std::string proof_invitations(const BoxName& box) { return text("probes/invitations/{}/", box); }

// Says which build a channel points at.
inline ObjectAddress channel(const AppName& app, std::string_view name) {
  return control(text("builds/{}/channels/{}.age", app, name));
}

inline std::string events(const HostName& host) { return text("events/{}/", host); }
inline ObjectAddress event(const HostName& host, int64_t revision) {
  return control(text("{}{:010}.json", events(host), revision));
}

// `operation` is a move's id or, for rounds that are staged ahead, a lane's.
inline ObjectAddress report(const HostName& host, std::string_view operation, std::string_view role,
                            const BoxName& box) {
  return control(text("moves/{}/{}/{}.{}.json", host, operation, role, box));
}
inline ObjectAddress progress(const HostName& host, std::string_view operation, const BoxName& box) {
  return report(host, operation, "progress", box);
}
// Lists the rounds that were sent ahead on a lane.
inline ObjectAddress chain(const HostName& host, const LaneId& lane) {
  return control(text("moves/{}/{}/chain.age", host, lane));
}
inline ObjectAddress seal(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/seal.age", host, move));
}
// Holds the SourceFacts for the target's checks.
inline ObjectAddress source_facts(const HostName& host, std::string_view move) {
  return control(text("moves/{}/{}/facts.age", host, move));
}
// In a rollback: the target's statement that its app has stopped, and whether the data changed.
inline ObjectAddress stop_report(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/stop.age", host, move));
}
// In a rollback: names the one disk that may write the return lane.
inline ObjectAddress return_writer(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/writer.json", host, move));
}
// In a rollback: the seal of the data that comes back.
inline ObjectAddress return_seal(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/return.age", host, move));
}

inline ObjectAddress standby_copy(const HostName& host, const BoxName& box) {
  return control(text("{}{}/{}.age", standby_copies, host, box));
}

// This key is in the store that lease_store() names.
inline std::string lease(const HostName& host, const BoxName& box) {
  return text("leases/{}/{}.json", host, box);
}
// The id of an evicted instance's lane begins with this.
inline std::string evicted_lane_mark() { return text("{}evicted-", name_kinds::Lane::prefix); }
// The prefix of a lane's segments, in a data store.
inline std::string lane(const HostName& host, const LaneId& id) {
  return text("{}{}/{}/", id.str().starts_with(evicted_lane_mark()) ? evicted_lanes : lanes, host, id);
}

// Extracts the name from a key that consists of `prefix`, a name and `suffix`. Returns nullopt for any other
// key, and for a name that is not in its canonical spelling.
template <class NameType>
std::optional<NameType> name_in(std::string_view key, std::string_view prefix,
                                std::string_view suffix = ".json") {
  if (!key.starts_with(prefix) || !key.ends_with(suffix)) return std::nullopt;
  const std::string_view written = key.substr(prefix.size(), key.size() - prefix.size() - suffix.size());
  const Result<NameType> name = NameType::parse(written);
  return name && name->str() == written ? std::optional(*name) : std::nullopt;
}

}  // namespace rehome::keys
