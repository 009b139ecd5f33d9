// Making a seal of a stopped instance.
#pragma once

#include "plugins/common/sender.h"

namespace rehome::sealer {

// Goes through the sealer's items until one does not pass. The seal is whole if all of them do.
class Sealing {
 public:
  Sealing(Call& call, const Key& key, const RoleRequest& request, Sender& sender);
  Seal run();
  // Sends a round beside the running app, and gives the seal as it would be now.
  Result<Seal> forecast();
  // Of the databases, as the audit read them.
  const std::string& audited_stamp() const { return audited_stamp_; }

 private:
  Status require_stopped_here() const;
  Status set_tombstone();
  Status send_databases();
  Status send_files();
  Status carry();
  Result<std::string> seal_extra(const std::string& item) const;
  Status describe_launch();
  Status audit();
  Status conclude();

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
