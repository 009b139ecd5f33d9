// What a rollback's target tells its source. Its objects are written once, and only a holder of the key can
// make one.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/call.h"
#include "sdk/cpp/types/seal.h"

namespace rehome::rollback {

// What the target held once its stop was proven. The rest is empty if the app never ran.
struct StopReport {
  static constexpr int64_t format = 1;
  Incarnation incarnation;
  RollbackId rollback;
  bool clean = true;
  std::vector<Database> databases;
  std::optional<Digest> files;
  std::optional<Digest> timers;
  bool unreached = false;     // It is certain that no client reached the app.
  std::string why_no_return;  // Only in the report that says that no return will come.
  REHOME_FIELDS(incarnation, rollback, clean, databases, files, timers, unreached, why_no_return)
};

// These take the record of a move that has a rollback.
class ReturnObjects {
 public:
  ReturnObjects(Call& call, const Key& key, const Record& record)
      : call_(call), key_(key), record_(record), move_(record.move.value()) {}

  Result<std::optional<StopReport>> stop_report() const;
  Result<std::optional<Seal>> return_seal() const;
  // The target's app is stopped, and its changes stay there. There may be a stop report too.
  Result<std::optional<StopReport>> no_return() const;
  // An earlier one stands.
  Status publish_no_return(const std::string& why) const;
  Status publish(const StopReport& report) const;
  Status publish(const Seal& return_seal) const;

  // Waits unless the return lane is this disk's, which the first to ask makes it.
  Status claim_lane(const DiskId& disk) const;

 private:
  template <class T>
  Result<std::optional<T>> read(const ObjectAddress& address, std::string_view purpose) const;

  Result<std::optional<StopReport>> read_report(const ObjectAddress& address, std::string_view purpose) const;

  Call& call_;
  const Key& key_;
  const Record& record_;
  const Move& move_;
};

// Once the move has ended.
Status remove_return_objects(Call& call, const HostName& host, const MoveId& move);

}  // namespace rehome::rollback
