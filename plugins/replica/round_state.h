// What a sender remembers of a round: its databases, and the hash of each of their blocks. The hashes stay
// on disk, in one file, in the order of the databases.
#pragma once

#include <map>
#include <optional>

#include "sdk/model/lane.h"
#include "sdk/support/files.h"

namespace rehome::replica {

// The round that a new one is compared with. The default is the nothing before a first round.
class BaseRound {
 public:
  // Fails with Code::not_found unless the round's state is whole.
  static Result<BaseRound> load(const Path& state_dir, const RoundId& round);

  const Database* find(const Path& path) const;
  // The hashes of up to `count` blocks from that byte of the image on: fewer where the database ended.
  Result<std::string> hashes(const Path& path, int64_t offset, size_t count) const;

 private:
  struct Entry {
    Database database;
    int64_t first_block = 0;  // Among those of the whole round.
  };

  std::optional<File> hashes_;
  std::map<std::string, Entry> entries_;
};

// A round's state is not known until `commit` has returned.
class NewRound {
 public:
  // Forgets every round but `base`, an earlier try at this one included.
  static Result<NewRound> begin(const Path& state_dir, const RoundId& round,
                                const std::optional<RoundId>& base);

  Status add_hashes(std::string_view hashes);
  Status commit(const std::vector<Database>& databases) const;

 private:
  NewRound(File hashes, Path index) : hashes_(std::move(hashes)), index_(std::move(index)) {}

  File hashes_;
  Path index_;
  int64_t written_ = 0;
};

}  // namespace rehome::replica
