// What of an instance's leftovers may still be needed.
#pragma once

#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::pruning {

// Read it after the leftovers were listed. An operation that it does not show has then ended.
struct HostRecord {
  std::optional<Record> record;
  std::string why_all_is_kept;  // Empty: there is a record, and each is judged by itself.
};

Result<HostRecord> read_host_record(Call& call, const HostName& host);

// For what may be the only copy of something. Gives the reason with the way past it, or nothing if the
// request names the host to be discarded.
std::string reason_unless_discarded(const std::string& reason, const HostName& host,
                                    const PruneRequest& request);
// Sets the fate from the age, unless there is a reason to keep it.
void set_fate(Leftover& leftover, const std::string& reason, const PruneRequest& request);
// Of one that is due.
void note_removal(Leftover& leftover, const Status& removed);

Result<std::vector<Leftover>> prune_parked(Call& call, const PruneRequest& request);

Result<std::vector<Leftover>> prune_stored(Call& call, const PruneRequest& request);

}  // namespace rehome::pruning
