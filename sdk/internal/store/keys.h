// Where everything is in the store.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/names.h"

namespace rehome::keys {

constexpr const char* records = "records/";
constexpr const char* fleet = "fleet/";
constexpr const char* lanes = "lanes/";
constexpr const char* moves = "moves/";
constexpr const char* standby_copies = "standby/";
constexpr const char* tokens = "tokens/";
constexpr const char* deployment = "deployment.json";
constexpr const char* move_lock = "lock.json";
constexpr const char* cordons = "cordons.json";
constexpr const char* serial = "serial";
constexpr const char* watch_claims = "watch.json";

inline ObjectAddress control(std::string key) { return {"", std::move(key)}; }

inline ObjectAddress record(const HostName& host) { return control(text("{}{}.json", records, host)); }
inline ObjectAddress fleet_entry(const BoxName& box) { return control(text("{}{}.json", fleet, box)); }
inline ObjectAddress settings(const HostName& host) { return control(text("settings/{}.age", host)); }
inline ObjectAddress settings_ack(const HostName& host, const BoxName& box) {
  return control(text("acks/{}/{}.json", host, box));
}

// The same object whichever box is named first.
inline ObjectAddress store_proof(const BoxName& one, const BoxName& other) {
  return control(text("proofs/{}/{}.json", one < other ? one : other, one < other ? other : one));
}
// Holds an empty object for each request that the box take part in a proof.
inline std::string proof_invitations(const BoxName& box) { return text("probes/invitations/{}/", box); }

inline ObjectAddress channel(const AppName& app, std::string_view name) {
  return control(text("builds/{}/channels/{}.age", app, name));
}

inline std::string events(const HostName& host) { return text("events/{}/", host); }
inline ObjectAddress event(const HostName& host, int64_t revision) {
  return control(text("{}{:010}.json", events(host), revision));
}

// An operation is a move's id or, for rounds sent ahead, a lane's.
inline ObjectAddress report(const HostName& host, std::string_view operation, std::string_view role,
                            const BoxName& box) {
  return control(text("moves/{}/{}/{}.{}.json", host, operation, role, box));
}
inline ObjectAddress progress(const HostName& host, std::string_view operation, const BoxName& box) {
  return report(host, operation, "progress", box);
}
inline ObjectAddress chain(const HostName& host, const LaneId& lane) {
  return control(text("moves/{}/{}/chain.age", host, lane));
}
inline ObjectAddress seal(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/seal.age", host, move));
}
inline ObjectAddress source_facts(const HostName& host, std::string_view move) {
  return control(text("moves/{}/{}/facts.age", host, move));
}
inline ObjectAddress stop_report(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/stop.age", host, move));
}
inline ObjectAddress return_writer(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/writer.json", host, move));
}
inline ObjectAddress return_seal(const HostName& host, const MoveId& move) {
  return control(text("moves/{}/{}/return.age", host, move));
}

inline ObjectAddress standby_copy(const HostName& host, const BoxName& box) {
  return control(text("{}{}/{}.age", standby_copies, host, box));
}

// These are in a data store.
inline std::string lease(const HostName& host, const BoxName& box) {
  return text("leases/{}/{}.json", host, box);
}
inline std::string lane(const HostName& host, const LaneId& id) { return text("{}{}/{}/", lanes, host, id); }

// Of a key that is `prefix`, a name and `suffix`.
template <class NameType>
std::optional<NameType> name_in(std::string_view key, std::string_view prefix,
                                std::string_view suffix = ".json") {
  if (!key.starts_with(prefix) || !key.ends_with(suffix)) return std::nullopt;
  const std::string_view written = key.substr(prefix.size(), key.size() - prefix.size() - suffix.size());
  const Result<NameType> name = NameType::parse(written);
  return name && name->str() == written ? std::optional(*name) : std::nullopt;
}

}  // namespace rehome::keys
