// The receiving end of a lane: applies its rounds to a staging directory.
#pragma once

#include "plugins/lib/role/journal.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// How far one half of a staging directory has come. The last round that was begun may be half applied.
struct Applied {
  std::vector<RoundId> begun;
  int64_t done = 0;
  REHOME_FIELDS(begun, done)
};

// A round, and where to get it: from a store or, if `seed` is not empty, from that directory.
struct RoundSource {
  std::string store;
  Round round;
  Path seed;
  std::optional<Selection> selection;
  // These two are as in ApplyRequest. The last leg's reserve holds for all.
  bool last = false;
  int64_t reserve = 0;
};

Result<std::vector<RoundSource>> round_sources(const Key& key, const Lane& lane,
                                               const std::vector<Round>& rounds);

// What is staged is only ever a copy, so it may be thrown away. `role` names the journal's owner.
class Receiver {
 public:
  static Result<Receiver> open(Call& call, const Instance& instance, const LaneId& lane,
                               const HookInfo& role);
  // Removes the staging directory, and then the journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role);

  // These two apply what has not been applied yet. If the staged rounds are not how `legs` begins, they
  // start from nothing. With a `memory` the answer has digests, unless the files have been touched since.
  Result<DatabaseFiles> apply_databases(const std::vector<RoundSource>& sources, const Path& memory = {});
  Status apply_files(const std::vector<RoundSource>& sources);
  // After both: the complete directory.
  Result<Path> assemble(const std::string& user);
  // The same without its databases, and more rounds may follow.
  Result<Path> assemble_ahead(const std::string& user);
  Status reset();
  // In place of `reset` once the tree has been taken away, in a pause: the staged databases lose their names
  // here, and the rest is left for `drop`.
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
    std::string stamp;  // Of `staged`, when it had `digests`.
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
