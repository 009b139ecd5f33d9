// Builds a seal for the sealer role: sets the tombstone, sends the last round and the carry, and checks that
// the app stayed stopped. The caller stores the result.
#pragma once

#include <future>

#include "plugins/lib/transfer/sender.h"

namespace rehome::sealer {

// Use each object for one call of `run` or `forecast`. The record must have a move, and the constructor's
// arguments must outlive the object.
class SealBuilder {
 public:
  SealBuilder(Call& call, const Key& key, const RoleRequest& request, Sender& sender);
  // Works through the sealer's items for a stopped app: one after the other in an offline move, and
  // concurrently in a live one. Errors are returned in Seal::items, and the seal is complete only if all of
  // those pass.
  Seal run();
  // Sends and commits one round while the app runs. Returns the seal as it would be now, without its rounds.
  Result<Seal> forecast();
  // After `forecast`: whether the round may have left files to the next.
  bool is_partial() const { return file_budget_.has_value(); }
  // After an offline `run`: the `stamp_of` the databases as the audit read them.
  const std::string& audited_stamp() const { return audited_stamp_; }

 private:
  using Step = std::function<Status(Call&)>;

  // These run `step` as a part of `item`, on this thread or on a new one.
  Item check(Call& call, const ItemInfo& item, const Step& step) const;
  std::future<Item> check_async(const ItemInfo& item, Step step) const;
  Result<int64_t> database_bytes() const;
  void run_offline();
  void run_live();
  std::vector<Item> send_last_round(bool is_surveyed);

  Status require_held(Call& call) const;
  Status require_stopped_here(Call& call) const;
  Status set_tombstone(Call& call) const;
  Status begin_round(Call& call);
  Status begin_last_round(Call& call, bool is_surveyed);
  Status confirm_last_round(Call& call, const Stopwatch& since_begun) const;
  Status send_carry(Call& call);

  Status describe_launch(Call& call);
  Status audit(Call& call);

  Call& call_;
  const Key& key_;
  const Record& record_;
  const Move& move_;
  const Instance& instance_;
  Sender& sender_;
  Survey survey_;
  std::optional<int64_t> file_budget_;
  Seal seal_;
  std::string audited_stamp_;
};

}  // namespace rehome::sealer
