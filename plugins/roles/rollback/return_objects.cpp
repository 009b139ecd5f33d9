#include "plugins/roles/rollback/return_objects.h"

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::rollback {
namespace {

constexpr std::string_view stop_purpose = "stop report";
constexpr std::string_view return_purpose = "return seal";
constexpr std::string_view no_return_purpose = "no return";

ObjectAddress no_return_address(const HostName& host, const MoveId& move) {
  ObjectAddress address = keys::stop_report(host, move);
  address.key = Path(address.key).replace_filename("no-return.age");
  return address;
}

struct LaneWriter {
  static constexpr int64_t format = 1;
  DiskId disk;
  REHOME_FIELDS(disk)
};

Failure of_another_rollback(const ObjectAddress& address) {
  return unreadable(address.key, "it belongs to another rollback");
}

}  // namespace

template <class T>
Result<std::optional<T>> ReturnObjects::read(const ObjectAddress& address, std::string_view purpose) const {
  std::optional<T> object = TRY(get_document<T>(call_, key_, purpose, address));
  if (object && object->incarnation != record_.incarnation) return of_another_rollback(address);
  return object;
}

Result<std::optional<StopReport>> ReturnObjects::read_report(const ObjectAddress& address,
                                                             std::string_view purpose) const {
  std::optional<StopReport> report = TRY(read<StopReport>(address, purpose));
  if (report && report->rollback != move_.rollback->id) return of_another_rollback(address);
  return report;
}

Result<std::optional<StopReport>> ReturnObjects::stop_report() const {
  return read_report(keys::stop_report(record_.host, move_.id), stop_purpose);
}

Result<std::optional<StopReport>> ReturnObjects::no_return() const {
  return read_report(no_return_address(record_.host, move_.id), no_return_purpose);
}

Status ReturnObjects::publish_no_return(const std::string& why) const {
  const StopReport report{.incarnation = record_.incarnation,
                          .rollback = move_.rollback->id,
                          .clean = false,
                          .why_no_return = why};
  TRY(publish_once(call_, no_return_address(record_.host, move_.id),
                   close_document(key_, no_return_purpose, report)));
  return {};
}

Result<std::optional<Seal>> ReturnObjects::return_seal() const {
  const ObjectAddress address = keys::return_seal(record_.host, move_.id);
  std::optional<Seal> seal = TRY(read<Seal>(address, return_purpose));
  if (seal && (seal->move != move_.id || seal->lane.id != move_.rollback->lane.id || seal->rounds.empty()))
    return of_another_rollback(address);
  return seal;
}

Status ReturnObjects::publish(const StopReport& report) const {
  TRY(publish_once(call_, keys::stop_report(record_.host, move_.id),
                   close_document(key_, stop_purpose, report)));
  return {};
}

Status ReturnObjects::publish(const Seal& return_seal) const {
  TRY(publish_once(call_, keys::return_seal(record_.host, move_.id),
                   close_document(key_, return_purpose, return_seal)));
  return {};
}

Status ReturnObjects::claim_lane(const DiskId& disk) const {
  const ObjectAddress address = keys::return_writer(record_.host, move_.id);
  std::optional<LaneWriter> writer = TRY(get_object<LaneWriter>(call_, address));
  if (!writer)
    writer = TRY(from_document<LaneWriter>(TRY(publish_once(call_, address, to_document(LaneWriter{disk}))),
                                           address.key));
  if (writer->disk == disk) return {};
  return waiting(Code::conflict, "disk {} holds the return lane, and this box is another", writer->disk);
}

Status remove_return_objects(Call& call, const HostName& host, const MoveId& move) {
  for (const ObjectAddress& address : {keys::stop_report(host, move), keys::return_writer(host, move),
                                       keys::return_seal(host, move), no_return_address(host, move)}) {
    TRY(call.call(hooks::store_remove, address));
  }
  return {};
}

}  // namespace rehome::rollback
