// What the source, sealer and rollback roles on a source box need to know of each other's work. They are
// separate plugins, so one reads a few fields of another's journal.
#pragma once

#include "plugins/lib/role/journal.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

// The fields of the source role's journal that other roles read.
struct SourceNotes {
  static constexpr int64_t format = 1;
  // The instance's databases, and those that the app had in use, as found before it was stopped.
  std::vector<Path> databases;
  std::vector<UsedDatabase> used_databases;
  // The path of the parked copy, if a file in it is newer than SealerNotes::compared_at. This asks the sealer
  // to compare the copy with the seal again.
  Path touched_copy;
  REHOME_FIELDS(databases, used_databases, touched_copy)
};

// The fields of the sealer's journal that other roles read.
struct SealerNotes {
  static constexpr int64_t format = 1;
  // When the data was last known to match the seal, by the system's clock. A file that was not written after
  // this is as it was sealed.
  std::optional<Time> compared_at;
  REHOME_FIELDS(compared_at)
};

// These two require a record with a move. They return default values on a box where the role has no journal
// of that move.
inline Result<SourceNotes> source_notes(Call& call, const Record& record) {
  return *TRY(Journal<SourceNotes>::open(call, record.host, record.move.value().id.str(), hooks::source));
}

inline Result<SealerNotes> sealer_notes(Call& call, const Record& record) {
  return *TRY(Journal<SealerNotes>::open(call, record.host, record.move.value().id.str(), hooks::sealer));
}

// The place where the source role parks its copy once a move is open, and where a rollback looks for it.
// `instance` must outlive the result.
inline Parking source_parking(Call& call, const Instance& instance, const std::string& move) {
  return {call, Disk(call.box().data_dir), instance, move + "-source"};
}

}  // namespace rehome
