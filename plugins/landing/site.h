// What the landing and its items work on: the instance's place on the target, and the move's journal.
#pragma once

#include "plugins/common/journal.h"
#include "sdk/model/hooks/registry.h"
#include "sdk/model/hooks/roles.h"
#include "sdk/model/parking.h"

namespace rehome::landing {

// It is saved before the row is made, so a box with no journal has not taken part.
struct Entries {
  static constexpr int64_t format = 1;
  Path dir;
  // Of the directory that this move made, noted before it is renamed into place.
  std::string identity;
  // Of the database files as they were when they had their digests and were sound.
  std::string verified;
  std::string warnings;
  int64_t repairs = 0;  // In a row, with no pass between them that found the directory right.
  // From here on the app may have run, so nothing compares or parks its data.
  bool opening = false;
  bool released = false;
  std::vector<Item> items;  // As they were last checked.
  std::string store;
  std::vector<std::string> staged_archive;
  REHOME_FIELDS(dir, identity, verified, warnings, repairs, opening, released, items, store, staged_archive)
};

Result<Journal<Entries>> open_journal(Call& call, const HostName& host, const std::string& move);

// What a file is, wherever it is renamed to; empty when it is absent.
Result<std::string> identity_of(const Path& path);
// Whether the directory that this move made is in its place.
Result<bool> is_landed(const Journal<Entries>& journal);

// Where the archive remembers the hashes of the landed files.
Path hash_cache(const Call& call, const std::string& move);

// For what a move finds in its way.
Parking parking_for(Call& call, const ItemRequest& request);
Result<Row> row_of(Call& call, const HostName& host);

}  // namespace rehome::landing
