// What the roles on a source box tell each other. Each struct is a part of one role's journal.
#pragma once

#include "plugins/lib/role/journal.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

struct SourceNotes {
  static constexpr int64_t format = 1;
  // As they were before the app was stopped.
  std::vector<Path> databases;
  std::vector<UsedDatabase> used_databases;
  // The parked copy, while a file in it is newer than the sealer's last comparison with the seal.
  Path touched_copy;
  REHOME_FIELDS(databases, used_databases, touched_copy)
};

struct SealerNotes {
  static constexpr int64_t format = 1;
  // By the system's clock. A file that was not written after this is as sealed.
  std::optional<Time> compared_at;
  REHOME_FIELDS(compared_at)
};

// The record must have a move. The notes are empty on a box where the role has no journal of it.
inline Result<SourceNotes> source_notes(Call& call, const Record& record) {
  return *TRY(Journal<SourceNotes>::open(call, record.host, record.move.value().id.str(), hooks::source));
}

inline Result<SealerNotes> sealer_notes(Call& call, const Record& record) {
  return *TRY(Journal<SealerNotes>::open(call, record.host, record.move.value().id.str(), hooks::sealer));
}

}  // namespace rehome
