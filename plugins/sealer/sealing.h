// Making a seal of a stopped instance.
#pragma once

#include "plugins/sealer/sender.h"

namespace rehome::sealer {

// Where the audit leaves the files' hashes, so that later passes can tell cheaply that nothing has changed.
Path audit_cache(const Call& call, const Move& move);

// Goes through the sealer's items until one does not pass. The seal is whole if all of them do.
class Sealing {
 public:
  Sealing(Call& call, const Key& key, const RoleRequest& request, Sender& sender);
  Seal run();
  // Of the databases, as the audit read them.
  const std::string& audited_stamp() const { return audited_stamp_; }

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
  const Instance& instance_;
  Sender& sender_;
  Survey survey_;
  Seal seal_;
  std::string audited_stamp_;
};

}  // namespace rehome::sealer
