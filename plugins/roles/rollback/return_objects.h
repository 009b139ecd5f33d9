// The store objects through which a rollback's target tells its source what it has written. Each is written
// once. The reports and the return seal are in envelopes, so only a holder of the deployment's key can make
// one.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/seal.h"

namespace rehome::rollback {

// What the target held once its stop was proven. If the app never ran there, it has only the ids.
struct StopReport {
  static constexpr int64_t format = 1;
  Incarnation incarnation;
  RollbackId rollback;
  bool clean = true;  // Nothing differs from the seal, so no return follows.
  std::vector<Database> databases;
  std::optional<Digest> files;
  std::optional<Digest> timers;
  bool unreached = false;     // It is certain that no client reached the app.
  std::string why_no_return;  // Set only in the report that `publish_no_return` writes.
  REHOME_FIELDS(incarnation, rollback, clean, databases, files, timers, unreached, why_no_return)
};

// Reads and writes those objects for one rollback. The record must have a move with a rollback, and all three
// arguments must outlive this.
class ReturnObjects {
 public:
  ReturnObjects(Call& call, const Key& key, const Record& record)
      : call_(call), key_(key), record_(record), move_(record.move.value()) {}

  // These three return nothing until the target has published the object. They fail if it is not authentic,
  // or belongs to another rollback.
  Result<std::optional<StopReport>> stop_report() const;
  Result<std::optional<Seal>> return_seal() const;
  // This report says that the target's app is stopped, and that its writes will stay there. There may be a
  // stop report too.
  Result<std::optional<StopReport>> no_return() const;
  // These three are create-only. If the object exists already, they leave it and succeed.
  Status publish_no_return(const std::string& why) const;
  Status publish(const StopReport& report) const;
  Status publish(const Seal& return_seal) const;

  // Makes `disk` the only writer of the return lane, unless another was first. Then it returns a `wait`
  // error.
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

// Deletes all of the objects. Call it only once the move has ended.
Status remove_return_objects(Call& call, const HostName& host, const MoveId& move);

}  // namespace rehome::rollback
