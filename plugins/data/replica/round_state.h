// What a box remembers of a round that it sent or applied: its databases, and the hash tree of each.
#pragma once

#include <map>
#include <optional>

#include "plugins/data/replica/hash_tree.h"
#include "sdk/cpp/types/lane.h"

namespace rehome::replica {

struct KnownDatabase {
  Database database;
  HashTree tree;
  std::string stamp;  // A receiver's, of the staged file as it left that.
};

// The default is the nothing before a first round.
struct RoundState {
  const KnownDatabase* find(const Path& path) const;

  // Nothing when the databases are not as any round has them.
  std::optional<RoundId> round;
  std::map<Path, KnownDatabase> databases;
};

Path sent_state_file(const Path& state_dir, const RoundId& round);
Path applied_state_file(const Path& memory);

// Each gives nothing unless the state is there and whole.
Result<std::optional<RoundState>> load_state(const Path& file);
Result<std::optional<RoundState>> load_sent_state(const Path& state_dir, const RoundId& round);

// `written` has the trees that are new, and lies in the same directory.
Status save_state(const Path& file, const RoundState& state, const HashFile& written);
// Empties the directory of all but that state, which may be absent. A power loss may bring some back.
Status remove_other_states(const Path& directory, const Path& file, const RoundState& state);

}  // namespace rehome::replica
