// Which copy in the store an export is made from.
#pragma once

#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome::exporting {

struct Origin {
  CopyKind kind = CopyKind::standby;
  std::optional<Time> at;
  Lane lane;
  std::vector<Round> rounds;
  Selection selection;
  std::optional<Carry> carry;  // Rounds that were sent ahead have none.
};

// The databases and files that the round may not have as of one moment.
std::vector<Path> torn_paths(const Round& round);

// What a move has sealed, which no write is newer than; else the standby copy; else what was sent ahead,
// which may be torn only if the request asks for it by name.
Result<Origin> find_origin(Context& context, const Key& key, const ExportRequest& request);

}  // namespace rehome::exporting
