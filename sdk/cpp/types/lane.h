// Data in transit. A lane is a chain of rounds from one box to another, under one prefix of a data store.
// The first round holds everything, and each later one what changed. A round is a set of segments.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// One stored object. The digest is of its stored bytes, and is what authenticates them.
struct Segment {
  std::string key;
  int64_t size = 0;
  Digest digest;
  REHOME_FIELDS(key, size, digest)
};

struct Database {
  Path path;             // Relative to the instance's directory.
  int64_t position = 0;  // Rises with each round in which it changed.
  int64_t size = 0;
  Digest digest;
  // The round has it as it was after some one commit. Otherwise it may be torn.
  bool whole = false;
  // Of its tables, indexes, views, triggers and user_version. A stopped round has it, if it can be read.
  std::optional<Digest> schema;
  REHOME_FIELDS(path, position, size, digest, whole, schema)
};

struct Round {
  static constexpr int64_t format = 1;
  RoundId id;
  std::optional<RoundId> base;
  std::vector<Segment> database_segments;
  std::vector<Segment> file_segments;
  // The whole directory as of this round.
  std::vector<Database> databases;
  Digest files;
  int64_t bytes = 0;
  // Files that a running app overwrote while this round read them. At most 100 are listed.
  std::vector<Path> torn_files;
  // Whether its sender reads ACLs and file capabilities. Otherwise an entry may have had some that it omits.
  bool carries_acls = false;
  REHOME_FIELDS(id, base, database_segments, file_segments, databases, files, bytes, torn_files, carries_acls)

  int64_t database_bytes() const {
    int64_t sum = 0;
    for (const Database& database : databases) sum += database.size;
    return sum;
  }
  int64_t file_bytes() const { return bytes - database_bytes(); }
  int64_t stored_bytes() const {
    int64_t sum = 0;
    for (const Segment& segment : database_segments) sum += segment.size;
    for (const Segment& segment : file_segments) sum += segment.size;
    return sum;
  }
};

}  // namespace rehome
