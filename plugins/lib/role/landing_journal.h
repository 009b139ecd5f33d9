// The landing role's journal, which records what a move has created on this box. The rollback role reads it
// too, to find out whether the app may have run and what it may clean up.
#pragma once

#include "plugins/lib/role/journal.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// The journal is first saved before the row is created, so a box without one has not taken part in the move.
struct LandingEntries {
  static constexpr int64_t format = 1;
  Path dir;  // The instance's directory on this box.
  // The `identity_of` the directory that this move built. It is saved before the rename into place.
  std::string identity;
  // The `stamp_of` the databases when they last matched the seal and had been through SQLite's check.
  std::string verified;
  std::string warnings;  // What SQLite's check found.
  // How often in a row the landed directory was found changed, and was landed again.
  int64_t repairs = 0;
  // Set before the app can start. From then on it may have written, so no item compares or parks its data.
  bool opening = false;
  bool released = false;    // The fence is lifted and the row's hold released.
  std::vector<Item> items;  // The result of the last check before `opening`.
  // The store and the keys of the staged file segments, which are removed once the move is open.
  std::string store;
  std::vector<std::string> staged_archive;
  std::vector<Path> sound;  // The databases whose integrity check was done before the cut.
  // The digests of the env, config and key files as this move wrote them, by file name.
  std::map<std::string, Digest> files;
  // The items ran on a rollback's source. The data is that box's own, so settling must not undo anything.
  bool at_source = false;
  // Copied from the seal, for the steps that follow the last check of the items.
  Path source_dir;
  std::vector<UsedDatabase> used_databases;
  std::string build;
  std::optional<Time> asleep_since;
  // The instance arrives asleep with a build that has been proven here, so `probing` does not start the app.
  bool skips_probe = false;
  REHOME_FIELDS(dir, identity, verified, warnings, repairs, opening, released, items, store, staged_archive,
                sound, files, at_source, source_dir, used_databases, build, asleep_since, skips_probe)
};

// Reads the journal of the move with the id `move`.
Result<Journal<LandingEntries>> open_landing_journal(Call& call, const HostName& host,
                                                     const std::string& move);
// Reads the journal of the move in flight. The record must have one.
Result<Journal<LandingEntries>> open_landing_journal(Call& call, const Record& record);

// Returns a string that identifies a file or directory across renames and reboots. It is empty if the path is
// absent.
Result<std::string> identity_of(const Path& path);
// Returns whether the directory that this move built is in place.
Result<bool> is_landed(const LandingEntries& entries);

// Records the current digest of a small file as this move's work, or forgets the file if it is absent.
// Returns whether `entries` changed. It does not save the journal.
Result<bool> record_own_file(LandingEntries& entries, const Path& file);
// Returns whether the file still has the digest that `record_own_file` recorded.
Result<bool> is_own_file(const LandingEntries& entries, const Path& file);

// Where the archive caches the hashes of the landed files, and the replica those of the database blocks. Both
// are in one folder, which is removed with the journal.
Path file_hash_cache(const Call& call, const std::string& move);
Path block_hash_cache(const Call& call, const std::string& move);

}  // namespace rehome
