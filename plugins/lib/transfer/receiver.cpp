#include "plugins/lib/transfer/receiver.h"

#include <algorithm>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {

Result<std::vector<RoundSource>> round_sources(const Key& key, const Lane& lane,
                                               const std::vector<Round>& rounds) {
  const std::string store = TRY(trusted_url(key, lane.store));
  std::vector<RoundSource> sources;
  sources.reserve(rounds.size());
  for (const Round& round : rounds) sources.push_back({store, round});
  return sources;
}

Result<Receiver> Receiver::open(Call& call, const Instance& instance, const LaneId& lane,
                                const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, instance.host, lane.str(), role));
  Receiver receiver(call, instance.host, std::move(journal));
  const Path staging = Disk(call.box().data_dir).work_dir_for(instance.dir) / "staging" / lane.str();
  if (receiver.journal_->staging != staging) {
    TRY(receiver.reset());
    receiver.journal_->staging = staging;
  }
  TRY(make_room_for(instance));
  return receiver;
}

Status Receiver::drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane, role));
  if (!journal.exists()) return {};
  Receiver receiver(call, host, std::move(journal));
  TRY(receiver.forget());
  return receiver.journal_.remove_with(receiver.journal_->staging);
}

// Clears the journal. This comes before any removal, so that the journal never describes a directory that is
// partly removed.
Status Receiver::forget() {
  if (!journal_->databases && !journal_->files) return {};
  *journal_ = Entries{journal_->staging};
  return journal_.save("reset");
}

Status Receiver::reset() {
  if (!journal_.exists()) return {};
  TRY(forget());
  return remove_durably(journal_->staging);
}

Status Receiver::release_databases() {
  TRY(forget());
  return remove_durably(journal_->staging / "databases");
}

// Returns whether the staged rounds can be continued to give `sources`.
bool Receiver::is_prefix_of(const std::vector<RoundSource>& sources) const {
  const auto leads_there = [&](const std::optional<Applied>& applied) {
    if (!applied) return true;
    const auto same = [](const RoundId& id, const RoundSource& source) { return id == source.round.id; };
    const size_t count = applied->begun.size();
    return count <= sources.size() && (count == sources.size() || !journal_->assembled) &&
           std::equal(applied->begun.begin(), applied->begun.end(), sources.begin(), same);
  };
  return leads_there(journal_->databases) && leads_there(journal_->files);
}

// Refuses at once what cannot fit on the disk. A partly applied round has used an unknown part of its space,
// so that case is left to the check before each write.
Status Receiver::require_room_for(const std::vector<RoundSource>& sources) const {
  const auto missing = [&](const std::optional<Applied>& applied,
                           int64_t (Round::*bytes)() const) -> int64_t {
    if (applied && std::ssize(applied->begun) > applied->done) return 0;
    const int64_t staged =
        applied && applied->done > 0 ? (sources[applied->begun.size() - 1].round.*bytes)() : 0;
    return (sources.back().round.*bytes)() - staged;
  };
  return require_room(
      journal_->staging,
      missing(journal_->databases, &Round::database_bytes) + missing(journal_->files, &Round::file_bytes),
      sources.back().reserve);
}

// Applies the missing rounds to one `part` of the staging directory: the databases or the files.
Status Receiver::catch_up(std::optional<Applied> Entries::*part, const char* folder,
                          const std::vector<RoundSource>& sources, const Apply& apply) {
  const Path staging = journal_->staging / folder;
  std::optional<Applied>& applied = (*journal_).*part;
  if (!is_prefix_of(sources) || (applied && applied->done > 0 && !TRY(is_present(staging)))) TRY(reset());
  if (!applied) {
    TRY(remove_durably(staging));
    applied.emplace();
  }
  if (applied->done < std::ssize(sources)) TRY(require_room_for(sources));
  for (auto next = static_cast<size_t>(applied->done); next < sources.size(); ++next) {
    if (applied->begun.size() == next) {
      applied->begun.push_back(sources[next].round.id);
      TRY(journal_.save("applying"));
    }
    TRY(make_directories(staging));
    TRY(apply({host_, sources[next].store, sources[next].round, staging, Path(), sources[next].seed,
               sources[next].selection, sources[next].last, sources.back().reserve}));
    ++applied->done;
    TRY(journal_.save("applied"));
  }
  return {};
}

Result<DatabaseFiles> Receiver::apply_databases(const std::vector<RoundSource>& sources, const Path& memory) {
  TRY(catch_up(&Entries::databases, "databases", sources, [&](ApplyRequest request) -> Status {
    request.memory = memory;
    begin_activity(*call_, host_, "receiving databases", request.round.database_bytes());
    DatabaseFiles applied = TRY(call_->call(hooks::replica_apply, request));
    journal_->staged = std::move(applied.databases);
    journal_->digests = std::move(applied.digests);
    journal_->stamp = stamp_of(journal_->staged);
    return {};
  }));
  const bool is_untouched = journal_->stamp == stamp_of(journal_->staged);
  return DatabaseFiles{journal_->staged, is_untouched ? journal_->digests : std::vector<Digest>()};
}

Status Receiver::apply_files(const std::vector<RoundSource>& sources) {
  return catch_up(&Entries::files, "files", sources, [&](const ApplyRequest& request) -> Status {
    begin_activity(*call_, host_, "receiving files", request.round.file_bytes());
    TRY(call_->call(hooks::archive_apply, request));
    return {};
  });
}

Result<Path> Receiver::assemble(const std::string& user) {
  if (!journal_->assembled) {
    journal_->assembled = true;
    TRY(journal_.save("assembling"));
  }
  return TRY(call_->call(hooks::archive_assemble, {journal_->staging / "files", journal_->staged, user}))
      .tree;
}

Result<Path> Receiver::assemble_ahead(const std::string& user) {
  return TRY(call_->call(hooks::archive_assemble,
                         {journal_->staging / "files", journal_->staged, user, true}))
      .tree;
}

}  // namespace rehome
