#include "plugins/lib/transfer/sender.h"

#include "plugins/lib/files/worker_threads.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr std::string_view chain_purpose = "chain";

}  // namespace

// A rollback may use up the box's disk reserve, because the app is down until its return is stored.
Sender::Sender(Call& call, HostName host, LaneId lane, Journal<Entries> journal, const HookInfo& role)
    : call_(&call),
      host_(std::move(host)),
      lane_(std::move(lane)),
      journal_(std::move(journal)),
      reserve_(std::string_view(role.name) == hooks::rollback.name ? 0 : call.box().reserve_bytes) {}

Result<Sender> Sender::open(Call& call, const Key& key, const HostName& host, const Lane& lane,
                            const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane.id.str(), role));
  journal->store = TRY(trusted_url(key, lane.store));
  return Sender(call, host, lane.id, std::move(journal), role);
}

Sender Sender::resume(Call& call, const HostName& host, const Lane& lane, const HookInfo& role,
                      Reservation reservation) {
  Sender sender(call, host, lane.id,
                Journal<Entries>::resume(call, host, lane.id.str(), role, std::move(reservation)), role);
  sender.is_reserved_ = true;
  return sender;
}

Status Sender::drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane, role));
  if (!journal.exists()) return {};
  const LaneId id = TRY(LaneId::parse(lane));
  Sender sender(call, host, id, std::move(journal), role);
  TRY(call.call(hooks::store_remove, keys::chain(host, id)));
  for (const Round& round : sender.rounds()) sender.journal_->discarded.push_back(round.id);
  TRY(sender.clear_leftovers());
  return sender.journal_.remove_with(Disk(call.box().data_dir).lane_state(id));
}

Status Sender::discard_unfinished(Call& call, const HostName& host, const std::string& lane,
                                  const HookInfo& role) {
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, lane, role));
  const std::optional<RoundId> pending = journal->pending;
  if (!pending) return {};
  return Sender(call, host, TRY(LaneId::parse(lane)), std::move(journal), role).remove_objects(*pending);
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

Result<Sender::Reservation> Sender::reserve() {
  TRY(note_next_round());
  return *journal_;
}

Status Sender::note_next_round() {
  TRY(clear_leftovers());
  journal_->pending = RoundId::random();
  return journal_.save("round");
}

Status Sender::begin(const Instance& instance, const Survey& survey, const RoundOptions& options) {
  if (!std::exchange(is_reserved_, false)) TRY(note_next_round());
  databases_ = {};
  files_ = {};
  after_ = rounds().empty() ? options.after : std::nullopt;
  const RoundId& round = journal_->pending.value();
  request_ = {.host = host_,
              .dir = instance.dir,
              .selection = instance.app.selection,
              .databases = survey.databases,
              .store = store(),
              .prefix = prefix_of(round),
              .round = round,
              .stopped = options.stopped,
              .live = options.live,
              .last = options.last,
              .locked = options.locked,
              .app_processes = options.app_processes,
              .reserve = options.last ? 0 : reserve_ + options.headroom,
              .surveyed_at = options.surveyed_at,
              .file_budget = options.file_budget,
              .asleep = options.asleep};
  follows_ = options.follows;
  if (after_) request_.base = after_->round;
  if (!rounds().empty()) request_.base = rounds().back().id;
  begin_activity(*call_, host_, "sending", survey.bytes);
  return {};
}

Round Sender::round() const {
  Round round{request_.round,  request_.base,        databases_.segments,
              files_.segments, databases_.databases, files_.digest};
  round.bytes = round.database_bytes() + files_.bytes;
  round.torn_files = files_.torn;
  round.carries_acls = files_.carries_acls;
  round.unsent_files = files_.unsent_files;
  return round;
}

// Handles an error of a send. If the provider has forgotten the base round, it can compute no difference, so
// all rounds are discarded. Any other error is returned as it is.
Failure Sender::restart_lane(const Error& error) {
  if (error.code != Code::not_found || !request_.base || after_) return Failure(error);
  const Lock lock(*restart_mutex_);
  for (const Round& round : std::exchange(journal_->rounds, {})) journal_->discarded.push_back(round.id);
  if (Status saved = journal_.save("anew"); !saved) return Failure(saved.error());
  return caused_by(
      waiting(Code::other, "the rounds that were sent ahead cannot be built on, so all is sent again"),
      error.str());
}

Result<SendRequest> Sender::request_for(const char* part, Path ReceivedRound::*learnt) const {
  SendRequest request = request_;
  request.state_dir = Disk(call_->box().data_dir).lane_state(lane_) / part;
  if (after_) request.learnt = (*after_).*learnt;
  TRY(make_directories(request.state_dir));
  return request;
}

// Unlike `send_files`, this does not lower the priority. The replica does that itself, because its WAL
// follower must not inherit a low one.
Status Sender::send_databases(Call& call) {
  SendRequest request = TRY(request_for("databases", &ReceivedRound::databases));
  request.live = request.live || follows_;
  Result<SentDatabases> sent = call.call(hooks::replica_send, request);
  if (!sent) return restart_lane(sent.error());
  databases_ = std::move(*sent);
  return {};
}

Status Sender::send_files(Call& call) {
  SendRequest request = TRY(request_for("files", &ReceivedRound::files));
  // Leave out any database that vanished between the survey and the replica's read.
  if (request.surveyed_at) request.databases = database_paths(round());
  Result<SentFiles> sent =
      in_background_if(!request.stopped, [&] { return call.call(hooks::archive_send, request); });
  if (!sent) return restart_lane(sent.error());
  files_ = std::move(*sent);
  return {};
}

Result<bool> Sender::are_files_as_sent(Call& call) const {
  const SendRequest sent = TRY(request_for("files", &ReceivedRound::files));
  const TreeDigestRequest again{.host = host_,
                                .dir = sent.dir,
                                .selection = sent.selection,
                                .databases = sent.databases,
                                .state_dir = sent.state_dir,
                                .base = sent.base};
  return TRY(call.call(hooks::archive_digest, again)).digest == files_.digest;
}

Status Sender::send_carry(Call& call, const Key& key, const Carry& carry, Seal& seal) const {
  constexpr const char* name = "carry.json.age";
  // An attempt to seal that was interrupted just after its commit has left a carry in the base round. Remove
  // it, because the target of an offline move rejects objects that the seal does not list.
  if (request_.base && !request_.live)
    TRY(call.call(hooks::store_remove, {store(), prefix_of(*request_.base) + name}));
  seal.carry = TRY(put_carry(call, key, {store(), prefix_of(request_.round) + name}, carry));
  return describe_carry(call, key, carry, seal);
}

Status Sender::commit(int64_t request) {
  journal_->rounds.push_back(round());
  journal_->pending.reset();
  journal_->request = request;
  return journal_.save("sent");
}

Status put_chain(Context& context, const Key& key, const Chain& chain) {
  return put_bytes(context, keys::chain(chain.host, chain.lane), close_document(key, chain_purpose, chain));
}

Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane) {
  const ObjectAddress address = keys::chain(record.host, lane);
  std::optional<Chain> chain = TRY(get_document<Chain>(context, key, chain_purpose, address));
  if (chain &&
      (chain->host != record.host || chain->incarnation != record.incarnation || chain->lane != lane))
    return unreadable(address.key, "it belongs to another instance or lane");
  return chain;
}

}  // namespace rehome
