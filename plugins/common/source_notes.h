// What the source role learnt before it stopped the app. It is part of that role's journal, where the sealer
// and the rollback on the same box read it.
#pragma once

#include "plugins/common/journal.h"
#include "sdk/model/hooks/roles.h"

namespace rehome {

struct SourceNotes {
  static constexpr int64_t format = 1;
  std::vector<Path> databases;
  std::vector<UsedDatabase> used_databases;
  REHOME_FIELDS(databases, used_databases)
};

// The record must have a move. Both lists are empty on a box that has not stopped the app for it.
inline Result<SourceNotes> source_notes(Call& call, const Record& record) {
  return *TRY(Journal<SourceNotes>::open(call, record.host, record.move.value().id.str(), hooks::source));
}

}  // namespace rehome
