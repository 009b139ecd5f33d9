// Making a seal of a stopped instance.
#pragma once

#include "plugins/sealer/sender.h"

namespace rehome::sealer {

// Goes through the sealer's items until one does not pass. The seal is whole if all of them do.
class Sealing {
 public:
  Sealing(Call& call, const Key& key, const RoleRequest& request, Sender& sender);
  Seal run();

 private:
  Status require_stopped_here() const;
  Status set_tombstone();
  Status send_databases();
  Status send_files();
  Status carry();
  Status describe_launch();
  Status audit();

  Call& call_;
  const Key& key_;
  const Record& record_;
  const Move& move_;
  Instance instance_;
  Sender& sender_;
  Survey survey_;
  Seal seal_;
};

}  // namespace rehome::sealer
