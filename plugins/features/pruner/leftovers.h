// Finds the leftovers of moves, decides which may be deleted, and deletes them. parked.cpp covers this box's
// disk and stored.cpp the stores. leftovers.cpp has the rules that they share.
#pragma once

#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::pruning {

// A host's record, as far as it bears on pruning.
struct HostRecord {
  std::optional<Record> record;
  // If not empty, none of the host's leftovers may be deleted. If empty, `record` is set and each leftover is
  // judged by itself.
  std::string why_all_is_kept;
};

// Call this after listing the leftovers. An operation that left one, and that the record does not show, has
// then certainly ended.
Result<HostRecord> read_host_record(Call& call, const HostName& host);

// Until the instance is known to be healthy on its holder, what an earlier holder has left may be the only
// usable copy. Returns that reason, or an empty string.
Result<std::string> why_kept_for_holder(Call& call, const Record& record);

// For a leftover that may be the only copy of something. Returns `reason` with a hint about --discard.
// Returns an empty string if `reason` is empty or the request discards this host.
std::string reason_unless_discarded(const std::string& reason, const HostName& host,
                                    const PruneRequest& request);
// Marks the leftover as kept if there is a `reason` or its age is unknown. Otherwise marks it as due if it is
// old enough.
void set_fate(Leftover& leftover, const std::string& reason, const PruneRequest& request);
// Records the result of deleting a leftover that was due.
void note_removal(Leftover& leftover, const Status& removed);

// Lists the folders that are parked on this box, and deletes those that are due if the request says so. A
// failed deletion is reported in its Leftover, not as an error.
Result<std::vector<Leftover>> prune_parked(Call& call, const PruneRequest& request);

// The same for the control store and this box's data store, which hold lanes and the reports and seals of
// moves.
Result<std::vector<Leftover>> prune_stored(Call& call, const PruneRequest& request);

}  // namespace rehome::pruning
