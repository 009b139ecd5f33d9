// Making a seal of a stopped instance.
#pragma once

#include <future>

#include "plugins/lib/transfer/sender.h"

namespace rehome::sealer {

// Goes through the sealer's items until one does not pass. The seal is whole if all of them do.
class SealBuilder {
 public:
  SealBuilder(Call& call, const Key& key, const RoleRequest& request, Sender& sender);
  Seal run();
  // Sends a round beside the running app, and gives the seal as it would be now.
  Result<Seal> forecast();
  // Of the databases, as the audit read them.
  const std::string& audited_stamp() const { return audited_stamp_; }

 private:
  using Step = std::function<Status(Call&)>;

  Item check(Call& call, size_t item, const Step& step) const;
  std::future<Item> check_async(size_t item, Step step) const;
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
  Seal seal_;
  std::string audited_stamp_;
};

}  // namespace rehome::sealer
