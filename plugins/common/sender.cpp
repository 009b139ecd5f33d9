#include "plugins/common/sender.h"

#include "sdk/model/fleet.h"
#include "sdk/model/keys.h"

namespace rehome {

Result<Sender> Sender::open(Call& call, const Key& key, const HostName& host, const Lane& lane,
                            const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane.id.str(), role));
  journal->store = TRY(trusted_url(key, lane.store));
  return Sender(call, host, lane.id, std::move(journal));
}

Status Sender::drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane, role));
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

Status Sender::begin(const Instance& instance, const Survey& survey, const RoundKind& kind) {
  TRY(clear_leftovers());
  round_ = {RoundId::random()};
  after_ = rounds().empty() ? kind.after : std::nullopt;
  if (after_) round_.base = after_->round;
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
              kind.stopped,
              kind.live};
  begin_activity(*call_, host_, "sending", survey.bytes);
  return {};
}

// With the base round forgotten, no difference can be made from it.
Failure Sender::start_anew(const Error& error) {
  if (error.code != Code::not_found || rounds().empty()) return Failure(error);
  for (const Round& round : std::exchange(journal_->rounds, {})) journal_->discarded.push_back(round.id);
  if (Status saved = journal_.save("anew"); !saved) return Failure(saved.error());
  return caused_by(
      waiting(Code::other, "the rounds that were sent ahead cannot be built on, so all is sent again"),
      error.str());
}

Status Sender::send_databases() {
  request_.state_dir = Disk(call_->box().data_dir).lane_state(lane_) / "databases";
  if (after_) request_.learnt = after_->databases;
  TRY(make_directories(request_.state_dir));
  Result<SentDatabases> sent = call_->call(hooks::replica_send, request_);
  if (!sent) return start_anew(sent.error());
  round_.database_segments = std::move(sent->segments);
  round_.databases = std::move(sent->databases);
  return {};
}

Status Sender::send_files() {
  request_.state_dir = Disk(call_->box().data_dir).lane_state(lane_) / "files";
  if (after_) request_.learnt = after_->files;
  TRY(make_directories(request_.state_dir));
  Result<SentFiles> sent = call_->call(hooks::archive_send, request_);
  if (!sent) return start_anew(sent.error());
  round_.file_segments = std::move(sent->segments);
  round_.files = sent->digest;
  round_.bytes = round_.database_bytes() + sent->bytes;
  return {};
}

Status Sender::send_carry(const Key& key, const Carry& carry, Seal& seal) {
  constexpr const char* name = "carry.json.age";
  // A sealing that was cut short just after its round leaves one, which an offline seal must not leave out.
  if (round_.base && !request_.live)
    TRY(call_->call(hooks::store_remove, {store(), prefix_of(*round_.base) + name}));
  seal.carry = TRY(put_carry(*call_, key, {store(), prefix_of(round_.id) + name}, carry));
  seal.env_file = hash_secret(key, carry.env_file);
  seal.timers = hash_timers(key, carry.timers);
  if (const std::optional<Row> row = TRY(call_->call(hooks::registry_row, {host_})).row) {
    seal.next_due = row->next_due;
    seal.replication = row->replication;
  }
  return {};
}

Status Sender::commit(int64_t request) {
  journal_->rounds.push_back(round_);
  journal_->pending.reset();
  journal_->request = request;
  return journal_.save("sent");
}

}  // namespace rehome
