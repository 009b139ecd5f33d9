#include "plugins/common/receiver.h"

#include <algorithm>

#include "plugins/common/handover.h"
#include "sdk/model/fleet.h"

namespace rehome {

Result<Receiver> Receiver::open(Call& call, const Key& key, const Instance& instance, const Lane& lane,
                                const HookInfo& role) {
  std::string store = TRY(trusted_url(key, lane.store));
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, instance.host, lane.id.str(), role));
  Receiver receiver(call, instance.host, std::move(store), std::move(journal));
  const Path staging = Disk(call.box().data_dir).workshop_for(instance.dir) / "staging" / lane.id.str();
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
  Receiver receiver(call, host, "", std::move(journal));
  TRY(receiver.reset());
  return receiver.journal_.remove();
}

// The journal forgets first, so that it never vouches for a directory that is half removed.
Status Receiver::reset() {
  if (!journal_.exists()) return {};
  if (journal_->databases || journal_->files) {
    *journal_ = Entries{journal_->staging};
    TRY(journal_.save("reset"));
  }
  return remove_durably(journal_->staging);
}

bool Receiver::can_go_on_to(const std::vector<Round>& rounds) const {
  const auto leads_there = [&](const std::optional<Applied>& applied) {
    if (!applied) return true;
    const auto same = [](const RoundId& id, const Round& round) { return id == round.id; };
    const size_t count = applied->begun.size();
    return count <= rounds.size() && (count == rounds.size() || !journal_->assembled) &&
           std::equal(applied->begun.begin(), applied->begun.end(), rounds.begin(), same);
  };
  return leads_there(journal_->databases) && leads_there(journal_->files);
}

Status Receiver::catch_up(std::optional<Applied> Entries::*part, const char* folder,
                          const std::vector<Round>& rounds, const Apply& apply) {
  const Path staging = journal_->staging / folder;
  std::optional<Applied>& applied = (*journal_).*part;
  if (!can_go_on_to(rounds) || (applied && applied->done > 0 && !TRY(is_present(staging)))) TRY(reset());
  if (!applied) {
    TRY(remove_durably(staging));
    applied.emplace();
  }
  for (auto next = static_cast<size_t>(applied->done); next < rounds.size(); ++next) {
    if (applied->begun.size() == next) {
      applied->begun.push_back(rounds[next].id);
      TRY(journal_.save("applying"));
    }
    TRY(make_directories(staging));
    TRY(apply({host_, store_, rounds[next], staging}));
    ++applied->done;
    TRY(journal_.save("applied"));
  }
  return {};
}

Result<DatabaseFiles> Receiver::apply_databases(const std::vector<Round>& rounds) {
  TRY(catch_up(&Entries::databases, "databases", rounds, [&](const ApplyRequest& request) -> Status {
    begin_activity(*call_, host_, "receiving databases", request.round.database_bytes());
    journal_->staged = TRY(call_->call(hooks::replica_apply, request)).databases;
    return {};
  }));
  return DatabaseFiles{journal_->staged};
}

Status Receiver::apply_files(const std::vector<Round>& rounds) {
  return catch_up(&Entries::files, "files", rounds, [&](const ApplyRequest& request) -> Status {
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

}  // namespace rehome
