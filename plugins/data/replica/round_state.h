// What a box stores about a round that it sent or applied: the databases, and the hash tree of each. The next
// round is computed against this. Losing it only costs a full round or a full read. docs/formats-data.md
// describes the files.
#pragma once

#include <map>
#include <optional>

#include "plugins/data/replica/hash_tree.h"
#include "sdk/cpp/types/lane.h"

namespace rehome::replica {

struct KnownDatabase {
  Database database;
  HashTree tree;
  std::string stamp;  // On a receiver: the stamp of the staged file after the round was applied.
};

// A default-constructed state has no databases, and serves as the base of a first round.
struct RoundState {
  // Returns null if the round lacks that database.
  const KnownDatabase* find(const Path& path) const;

  // Unset if the databases do not match any round.
  std::optional<RoundId> round;
  std::map<Path, KnownDatabase> databases;
};

// Where a sender and a receiver keep their states. `memory` is ApplyRequest::memory.
Path sent_state_file(const Path& state_dir, const RoundId& round);
Path applied_state_file(const Path& memory);

// Both return nothing if the state is missing or damaged. The second also reads format 1.
Result<std::optional<RoundState>> load_state(const Path& file);
Result<std::optional<RoundState>> load_sent_state(const Path& state_dir, const RoundId& round);

// Syncs `written`, and then replaces `file` durably. `written` holds the new trees, and must be in the same
// directory.
Status save_state(const Path& file, const RoundState& state, const HashFile& written);
// Deletes everything in `directory` but `file`, which may be absent, and the hash files that `state` refers
// to. The deletions are not synced, so a power loss may undo some.
Status remove_other_states(const Path& directory, const Path& file, const RoundState& state);

}  // namespace rehome::replica
