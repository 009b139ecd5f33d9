#include "plugins/sealer/sender.h"

#include "sdk/model/fleet.h"
#include "sdk/model/keys.h"

namespace rehome::sealer {

Result<Sender> Sender::open(Call& call, const Key& key, const HostName& host, const Lane& lane) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane.id.str(), hooks::sealer));
  journal->store = TRY(trusted_url(key, lane.store));
  return Sender(call, host, lane.id, std::move(journal));
}

Status Sender::drop(Call& call, const HostName& host, const std::string& lane) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane, hooks::sealer));
  if (!journal.exists()) return {};
  const LaneId id = TRY(LaneId::parse(lane));
  Sender sender(call, host, id, std::move(journal));
  TRY(call.call(hooks::store_remove, chain_address(host, id)));
  for (const Round& round : sender.rounds()) sender.journal_->discarded.push_back(round.id);
  TRY(sender.clear_leftovers());
  TRY(remove_durably(Disk(call.box().data_dir).lane_state(id)));
  return sender.journal_.remove();
}

std::string Sender::prefix_of(const RoundId& round) const {
  return text("{}{}/", keys::lane(host_, lane_), round);
}

Status Sender::remove_objects(const RoundId& round) const {
  const ListRequest all{store(), prefix_of(round)};
  for (const ListedObject& object : TRY(call_->call(hooks::store_list, all)).objects) {
    TRY(call_->call(hooks::store_remove, {store(), object.key}));
  }
  return {};
}

Status Sender::clear_leftovers() {
  if (journal_->pending) TRY(remove_objects(*journal_->pending));
  for (const RoundId& round : journal_->discarded) TRY(remove_objects(round));
  journal_->pending.reset();
  journal_->discarded.clear();
  return {};
}

Status Sender::begin(const Instance& instance, const Survey& survey, bool stopped) {
  TRY(clear_leftovers());
  round_ = {RoundId::random()};
  if (!rounds().empty()) round_.base = rounds().back().id;
  journal_->pending = round_.id;
  TRY(journal_.save("round"));
  request_ = {host_,
              instance.dir,
              instance.app.selection,
              survey.databases,
              store(),
              prefix_of(round_.id),
              round_.id,
              round_.base,
              Path(),
              stopped};
  begin_activity(*call_, host_, "sending", survey.bytes);
  return {};
}

// With the base round forgotten, no difference can be made from it.
Failure Sender::start_anew(const Error& error) {
  if (error.code != Code::not_found || !round_.base) return Failure(error);
  for (const Round& round : std::exchange(journal_->rounds, {})) journal_->discarded.push_back(round.id);
  if (Status saved = journal_.save("anew"); !saved) return Failure(saved.error());
  return caused_by(
      waiting(Code::other, "the rounds that were sent ahead cannot be built on, so all is sent again"),
      error.str());
}

Status Sender::send_databases() {
  request_.state_dir = Disk(call_->box().data_dir).lane_state(lane_) / "databases";
  TRY(make_directories(request_.state_dir));
  Result<SentDatabases> sent = call_->call(hooks::replica_send, request_);
  if (!sent) return start_anew(sent.error());
  round_.database_segments = std::move(sent->segments);
  round_.databases = std::move(sent->databases);
  return {};
}

Status Sender::send_files() {
  request_.state_dir = Disk(call_->box().data_dir).lane_state(lane_) / "files";
  TRY(make_directories(request_.state_dir));
  Result<SentFiles> sent = call_->call(hooks::archive_send, request_);
  if (!sent) return start_anew(sent.error());
  round_.file_segments = std::move(sent->segments);
  round_.files = sent->digest;
  round_.bytes = round_.database_bytes() + sent->bytes;
  return {};
}

Status Sender::commit(int64_t request) {
  journal_->rounds.push_back(round_);
  journal_->pending.reset();
  journal_->request = request;
  return journal_.save("sent");
}

}  // namespace rehome::sealer
