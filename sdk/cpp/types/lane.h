// The description of data in transit. A lane is a chain of rounds from one box to another, stored under one
// prefix of a data store. Its first round holds the whole instance, and each later round holds what changed
// since the one before. A round's data is split into segments. docs/formats-data.md and docs/formats-files.md
// describe their content.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// One compressed and encrypted object in the store.
struct Segment {
  std::string key;
  int64_t size = 0;  // Of the stored bytes.
  // Of the stored bytes. An authenticated list of segments thereby authenticates their content.
  Digest digest;
  REHOME_FIELDS(key, size, digest)
};

// One SQLite database as of a round.
struct Database {
  Path path;             // Relative to the instance's directory.
  int64_t position = 0;  // A counter that rises with each round in which the database changed.
  int64_t size = 0;      // In bytes.
  Digest digest;         // Of its content, as replica.digest computes it.
  // True if the round has the database exactly as it was after one commit. Otherwise the copy may be torn,
  // which means that it mixes pages from different commits.
  bool whole = false;
  // A digest of its tables, indexes, views, triggers and user_version. A round of a stopped app has it, if
  // the schema can be read.
  std::optional<Digest> schema;
  REHOME_FIELDS(path, position, size, digest, whole, schema)
};

struct Round {
  static constexpr int64_t format = 1;
  RoundId id;
  std::optional<RoundId> base;             // The round that this one builds on. Unset for the first.
  std::vector<Segment> database_segments;  // Written by replica.send.
  std::vector<Segment> file_segments;      // Written by archive.send.
  // The next three fields describe the whole directory as of this round, and not only what changed.
  std::vector<Database> databases;
  Digest files;       // The tree's digest, as archive.digest computes it.
  int64_t bytes = 0;  // The size of all databases and files.
  // Files that a running app overwrote while this round read them. At most 100 are listed.
  std::vector<Path> torn_files;
  // Whether the sender reads ACLs and file capabilities. If not, an entry may have had some that the round
  // omits.
  bool carries_acls = false;
  int64_t unsent_files = 0;  // How many files were left to a later round. The first is also in `torn_files`.
  REHOME_FIELDS(id, base, database_segments, file_segments, databases, files, bytes, torn_files, carries_acls,
                unsent_files)

  int64_t database_bytes() const {
    int64_t sum = 0;
    for (const Database& database : databases) sum += database.size;
    return sum;
  }
  int64_t file_bytes() const { return bytes - database_bytes(); }
  // Returns the size of this round's segments in the store.
  int64_t stored_bytes() const {
    int64_t sum = 0;
    for (const Segment& segment : database_segments) sum += segment.size;
    for (const Segment& segment : file_segments) sum += segment.size;
    return sum;
  }
};

}  // namespace rehome
