// The receiving end of a lane: applies its rounds to a staging directory.
#pragma once

#include "plugins/common/journal.h"
#include "sdk/model/hooks/data.h"
#include "sdk/model/record.h"
#include "sdk/support/key.h"

namespace rehome {

// How far one half of a staging directory has come. The last round that was begun may be half applied.
struct Applied {
  std::vector<RoundId> begun;
  int64_t done = 0;
  REHOME_FIELDS(begun, done)
};

// What is staged is only ever a copy, so it may be thrown away. `role` names the journal's owner.
class Receiver {
 public:
  static Result<Receiver> open(Call& call, const Key& key, const Instance& instance, const Lane& lane,
                               const HookInfo& role);
  // Removes the staging directory, and then the journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role);

  // These two apply what has not been applied yet. If the staged rounds are not how `rounds` begins, they
  // start from nothing.
  Result<DatabaseFiles> apply_databases(const std::vector<Round>& rounds);
  Status apply_files(const std::vector<Round>& rounds);
  // After both: the complete directory.
  Result<Path> assemble(const std::string& user);
  Status reset();

 private:
  struct Entries {
    static constexpr int64_t format = 1;
    Path staging;
    std::optional<Applied> databases;
    std::optional<Applied> files;
    std::vector<DatabaseFile> staged;
    bool assembled = false;
    REHOME_FIELDS(staging, databases, files, staged, assembled)
  };
  using Apply = std::function<Status(const ApplyRequest&)>;

  Receiver(Call& call, HostName host, std::string store, Journal<Entries> journal)
      : call_(&call), host_(std::move(host)), store_(std::move(store)), journal_(std::move(journal)) {}

  bool can_go_on_to(const std::vector<Round>& rounds) const;
  Status catch_up(std::optional<Applied> Entries::*part, const char* folder, const std::vector<Round>& rounds,
                  const Apply& apply);

  Call* call_;
  HostName host_;
  std::string store_;
  Journal<Entries> journal_;
};

}  // namespace rehome
