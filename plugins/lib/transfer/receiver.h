// The receiving end of a lane: applies its rounds to a staging directory, through the replica and archive
// hooks. The landing uses it to build the directory that it then renames into place.
#pragma once

#include "plugins/lib/role/journal.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// The progress of the databases or of the files in a staging directory.
struct Applied {
  std::vector<RoundId> begun;  // In order. The last one may be partly applied.
  int64_t done = 0;            // How many of them are completely applied.
  REHOME_FIELDS(begun, done)
};

// A round, and where to get it: from `store`, or by copying the directory `seed` if that is not empty.
struct RoundSource {
  std::string store;
  Round round;
  Path seed;
  std::optional<Selection> selection;  // Only with a seed.
  // These two are as in ApplyRequest. The reserve of the last round in a list applies to all of them.
  bool last = false;
  int64_t reserve = 0;
};

// Lists `rounds` as coming from the lane's store. Fails unless the store's URL was named by a holder of
// `key`.
Result<std::vector<RoundSource>> round_sources(const Key& key, const Lane& lane,
                                               const std::vector<Round>& rounds);

// One lane's staging directory, and the journal that says which rounds it holds. Progress is durable after
// each round, so any method can be called again after an error or a crash. Staged data is only ever a copy,
// and may be thrown away. A Receiver is not thread-safe, and must not outlive `call`.
class Receiver {
 public:
  // Opens the journal that `role` keeps for the lane. If the instance now needs its staging directory in
  // another place, what was staged is thrown away.
  static Result<Receiver> open(Call& call, const Instance& instance, const LaneId& lane,
                               const HookInfo& role);
  // Removes the staging directory, and then the journal. Does nothing if there is no journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role);

  // These two apply the rounds that have not been applied yet. If the staged rounds are not a prefix of
  // `sources`, they start again from an empty directory. `memory` is as in ApplyRequest. With it, the result
  // includes the databases' digests, unless the staged files have been touched since they were written.
  Result<DatabaseFiles> apply_databases(const std::vector<RoundSource>& sources, const Path& memory = {});
  Status apply_files(const std::vector<RoundSource>& sources);
  // Completes the staged tree and returns its path, ready to be renamed into place. Call it after both of the
  // above. A further round then means starting again. `user` is the app's.
  Result<Path> assemble(const std::string& user);
  // Like `assemble`, but leaves the databases out, so that more rounds may follow.
  Result<Path> assemble_ahead(const std::string& user);
  // Throws away all that is staged.
  Status reset();
  // A quicker `reset` for the pause, once the tree has been renamed away. It only unlinks the staged names of
  // the databases, and leaves the rest for `drop`.
  Status release_databases();

 private:
  struct Entries {
    static constexpr int64_t format = 1;
    Path staging;
    std::optional<Applied> databases;
    std::optional<Applied> files;
    std::vector<DatabaseFile> staged;
    bool assembled = false;
    std::vector<Digest> digests;
    std::string stamp;  // The `stamp_of` the staged databases when they had `digests`.
    REHOME_FIELDS(staging, databases, files, staged, assembled, digests, stamp)
  };
  using Apply = std::function<Status(ApplyRequest)>;

  Receiver(Call& call, HostName host, Journal<Entries> journal)
      : call_(&call), host_(std::move(host)), journal_(std::move(journal)) {}

  Status forget();
  bool is_prefix_of(const std::vector<RoundSource>& sources) const;
  Status require_room_for(const std::vector<RoundSource>& sources) const;
  Status catch_up(std::optional<Applied> Entries::*part, const char* folder,
                  const std::vector<RoundSource>& sources, const Apply& apply);

  Call* call_;
  HostName host_;
  Journal<Entries> journal_;
};

}  // namespace rehome
