#include "plugins/sealer/sealing.h"

#include "plugins/common/items.h"
#include "plugins/common/sealed_build.h"
#include "plugins/common/sealed_data.h"
#include "plugins/common/stopping.h"

#include "sdk/model/hooks/items.h"
#include "sdk/model/hooks/settings.h"
#include "sdk/model/lease.h"
#include "sdk/model/marker.h"

namespace rehome::sealer {

Sealing::Sealing(Call& call, const Key& key, const RoleRequest& request, Sender& sender)
    : call_(call),
      key_(key),
      record_(request.record),
      move_(record_.move.value()),
      instance_(request.instance),
      sender_(sender),
      seal_{record_.account,  record_.app,  record_.host, record_.incarnation, move_.id, move_.generation,
            call_.box().name, move_.target, move_.id,     move_.lane} {
  seal_.selection = instance_.app.selection;
}

Result<Seal> Sealing::forecast() {
  survey_ = TRY(call_.call(hooks::archive_survey, {instance_.dir, seal_.selection}));
  TRY(sender_.begin(instance_, survey_, {.live = true}));
  TRY(sender_.send_databases());
  TRY(sender_.send_files());
  // The keeper renders the settings too.
  const FileLock lock = TRY(Disk(call_.box().data_dir).lock_host(record_.host));
  TRY(carry());
  TRY(sender_.commit(sender_.request_met()));
  return seal_;
}

Seal Sealing::run() {
  // In the order of `sealer_items`.
  const bool is_live = move_.mode == Mode::live;
  const std::array steps{&Sealing::set_tombstone, &Sealing::send_databases, &Sealing::send_files,
                         &Sealing::carry, is_live ? &Sealing::conclude : &Sealing::audit};
  for (size_t i = 0; i < steps.size() && first_unmet(seal_.items) == nullptr; ++i) {
    seal_.items.push_back(check_item(call_, record_.host, sealer_items.at(i), [&]() -> Result<std::string> {
      TRY((this->*steps.at(i))());
      return "";
    }));
  }
  if (is_live && first_unmet(seal_.items) == nullptr) seal_.items.pop_back();
  seal_.rounds = sender_.rounds();
  return seal_;
}

// The gate went by reports. This goes by what is really here.
Status Sealing::require_stopped_here() const {
  const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
  if (!row || row->hold != move_.id.str() || !TRY(call_.call(hooks::runtime_status, {instance_})).fenced) {
    return waiting(Code::conflict, "the instance is not held and fenced for this move");
  }
  return require_stop(TRY(stop_evidence(call_, instance_)));
}

Status Sealing::set_tombstone() {
  return LeaseSlot(call_, call_.box(), record_.host).set_tombstone(move_.id);
}

Status Sealing::send_databases() {
  TRY(require_stopped_here());
  TRY(check_is_fit_to_move(instance_, call_.box().name, record_.incarnation, move_.generation));
  survey_ = TRY(survey_stopped(call_, instance_.dir, seal_.selection));
  TRY(sender_.begin(instance_, survey_, {.stopped = true, .live = move_.mode == Mode::live}));
  return sender_.send_databases();
}

Status Sealing::send_files() { return sender_.send_files(); }

Status Sealing::carry() {
  Carry carry;
  carry.env_file = TRY(read_if_present(instance_.env_file));
  carry.minted_key = TRY(read_if_present(instance_.key_file));
  carry.timers = TRY(call_.call(hooks::registry_timers, {record_.host})).timers;
  for (const std::string& item : instance_.app.items) {
    carry.extras[item] = TRY(seal_extra(item));
    seal_.extras[item] = hash_secret(key_, carry.extras[item]).value();
  }
  TRY(sender_.send_carry(key_, carry, seal_));
  return describe_launch();
}

Result<std::string> Sealing::seal_extra(const std::string& item) const {
  Result<ItemData> sealed =
      call_.call(hooks::item_seal, {item, moment_of(record_, instance_, call_.box().name)});
  if (sealed && sealed->data.size() > item_data_limit)
    sealed = failure(Code::invalid, "its `seal` gives more than the {} that an item may have",
                     format_bytes(item_data_limit));
  if (!sealed) sealed.error().reason = text("item {}: {}", item, sealed.error().reason);
  return TRY(std::move(sealed)).data;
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
  return note_build(call_, {record_, instance_}, seal_);
}

// A second, full read, which shares no remembered hash with the rounds.
Status Sealing::audit() {
  const Round& round = sender_.round();
  begin_activity(call_, record_.host, "auditing", survey_.bytes);
  const Path cache = audit_cache(call_.box(), move_);
  TRY(remove_durably(cache));
  const std::vector<DatabaseFile> databases = databases_in(instance_.dir, survey_.databases);
  audited_stamp_ = stamp_of(databases);
  if (!TRY(have_digests_of(call_, record_.host, round, databases)) ||
      !TRY(has_files_of(call_, record_.host, round, instance_.dir, seal_.selection, cache))) {
    return waiting(Code::conflict, "the stopped data changed while it was sent, so it is sent again");
  }
  return conclude();
}

Status Sealing::conclude() {
  TRY(require_stopped_here());
  return sender_.commit(sender_.request_met());
}

}  // namespace rehome::sealer
