// The landing's journal: what a move has made on this box. A rollback cleans up by it.
#pragma once

#include "plugins/lib/role/journal.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// It is saved before the row is made, so a box with no journal has not taken part.
struct LandingEntries {
  static constexpr int64_t format = 1;
  Path dir;
  // Of the directory that this move made, noted before it is renamed into place.
  std::string identity;
  // Of the database files as they were when they had their digests and were checked.
  std::string verified;
  std::string warnings;
  int64_t repairs = 0;  // In a row, with no pass between them that found the directory right.
  // From here on the app may have run, so nothing compares or parks its data.
  bool opening = false;
  bool released = false;
  std::vector<Item> items;  // As they were last checked.
  std::string store;
  std::vector<std::string> staged_archive;
  std::vector<Path> sound;              // Databases whose integrity check was done ahead of the cut.
  std::map<std::string, Digest> files;  // Those beside the directory, by name, as this move left them.
  bool at_source = false;               // It is of a rollback's recovery, and nothing is to be undone.
  // From the seal, for the steps that follow the last check of the items.
  Path source_dir;
  std::vector<UsedDatabase> used_databases;
  REHOME_FIELDS(dir, identity, verified, warnings, repairs, opening, released, items, store, staged_archive,
                sound, files, at_source, source_dir, used_databases)
};

Result<Journal<LandingEntries>> open_landing_journal(Call& call, const HostName& host,
                                                     const std::string& move);

// What a file is, wherever it is renamed to; empty when it is absent.
Result<std::string> identity_of(const Path& path);
// Whether the directory that this move made is in its place.
Result<bool> is_landed(const LandingEntries& entries);

// Notes a small file as this move's work, and says whether that is news.
Result<bool> record_own_file(LandingEntries& entries, const Path& file);
Result<bool> is_own_file(const LandingEntries& entries, const Path& file);

// Where the archive remembers the hashes of the landed files, and the replica those of the databases.
Path file_hash_cache(const Call& call, const std::string& move);
Path block_hash_cache(const Call& call, const std::string& move);

}  // namespace rehome
