#include "plugins/sealer/sealing.h"

#include "plugins/common/items.h"
#include "plugins/common/sealed_data.h"
#include "sdk/model/hooks/settings.h"
#include "sdk/model/lease.h"
#include "sdk/model/marker.h"

namespace rehome::sealer {

Path audit_cache(const Call& call, const Move& move) {
  return Disk(call.box().data_dir).lane_state(move.lane.id) / "audited";
}

Sealing::Sealing(Call& call, const Key& key, const RoleRequest& request, Sender& sender)
    : call_(call),
      key_(key),
      record_(request.record),
      move_(record_.move.value()),
      instance_(request.instance),
      sender_(sender) {}

Seal Sealing::run() {
  seal_ = {record_.account,  record_.app,  record_.host, record_.incarnation, move_.id, move_.generation,
           call_.box().name, move_.target, move_.id,     move_.lane};
  seal_.selection = instance_.app.selection;
  // In the order of `sealer_items`.
  constexpr std::array steps{&Sealing::set_tombstone, &Sealing::send_databases, &Sealing::send_files,
                             &Sealing::carry, &Sealing::audit};
  for (size_t i = 0; i < steps.size() && first_unmet(seal_.items) == nullptr; ++i) {
    seal_.items.push_back(check_item(call_, record_.host, sealer_items.at(i), [&]() -> Result<std::string> {
      TRY((this->*steps.at(i))());
      return "";
    }));
  }
  seal_.rounds = sender_.rounds();
  return seal_;
}

// The gate went by reports. This goes by what is really here.
Status Sealing::require_stopped_here() const {
  const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
  if (!row || row->hold != move_.id.str() || !TRY(call_.call(hooks::runtime_status, {instance_})).fenced) {
    return waiting(Code::conflict, "the instance is not held and fenced for this move");
  }
  return require_stop(TRY(call_.call(hooks::runtime_stop_evidence, {instance_})));
}

Status Sealing::set_tombstone() {
  return LeaseSlot(call_, call_.box(), record_.host).set_tombstone(move_.id);
}

Status Sealing::send_databases() {
  TRY(require_stopped_here());
  TRY(check_is_fit_to_move(instance_, call_.box().name, record_.incarnation, move_.generation));
  survey_ = TRY(call_.call(hooks::archive_survey, {instance_.dir, seal_.selection}));
  TRY(call_.call(hooks::replica_checkpoint, {databases_in(instance_.dir, survey_.databases)}));
  // Rolling a journal back can empty a database, or end a super-journal.
  survey_ = TRY(call_.call(hooks::archive_survey, {instance_.dir, seal_.selection}));
  TRY(sender_.begin(instance_, survey_, true));
  return sender_.send_databases();
}

Status Sealing::send_files() { return sender_.send_files(); }

Status Sealing::carry() {
  constexpr const char* name = "carry.json.age";
  // A sealing that was cut short just after its round leaves one, which this seal would not list.
  if (const std::optional<RoundId>& base = sender_.round().base) {
    TRY(call_.call(hooks::store_remove, {sender_.store(), sender_.prefix_of(*base) + name}));
  }
  Carry carry;
  carry.env_file = TRY(read_if_present(instance_.env_file));
  carry.minted_key = TRY(read_if_present(instance_.key_file));
  carry.timers = TRY(call_.call(hooks::registry_timers, {record_.host})).timers;
  seal_.carry =
      TRY(put_carry(call_, key_, {sender_.store(), sender_.prefix_of(sender_.round().id) + name}, carry));
  seal_.env_file = hash_secret(key_, carry.env_file);
  seal_.timers = hash_timers(key_, carry.timers);
  const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
  if (row) {
    seal_.next_due = row->next_due;
    seal_.replication = row->replication;
  }
  return describe_launch();
}

// As the next start here would be, with every setting made up to now.
Status Sealing::describe_launch() {
  TRY(make_room_for(instance_));
  TRY(call_.call_if_wired(hooks::settings_render,
                          {record_.host, record_.incarnation, instance_.config_file}));
  const LaunchEnvironment environment = TRY(call_.call(hooks::runtime_environment, {instance_}));
  seal_.environment = hash_variables(key_, environment.variables);
  seal_.box_variables = environment.box_names;
  seal_.instance_key = hash_secret(key_, instance_key_in(environment));
  seal_.build = TRY(call_.call(hooks::runtime_version, {instance_})).build;
  return {};
}

// A second, full read, which shares no remembered hash with the rounds.
Status Sealing::audit() {
  const Round& round = sender_.round();
  begin_activity(call_, record_.host, "auditing", survey_.bytes);
  const Path cache = audit_cache(call_, move_);
  TRY(remove_durably(cache));
  const std::vector<DatabaseFile> databases = databases_in(instance_.dir, survey_.databases);
  audited_stamp_ = stamp_of(databases);
  if (!TRY(have_digests_of(call_, record_.host, round, databases)) ||
      !TRY(has_files_of(call_, record_.host, round, instance_.dir, seal_.selection, cache))) {
    return waiting(Code::conflict, "the stopped data changed while it was sent, so it is sent again");
  }
  TRY(require_stopped_here());
  return sender_.commit(sender_.request_met());
}

}  // namespace rehome::sealer
