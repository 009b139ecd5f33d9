#include "core/tools/operations/relocation.h"

#include "core/host/wiring.h"
#include "core/notify/events.h"
#include "core/protocol/fleet.h"
#include "core/protocol/records.h"
#include "core/protocol/transitions.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Refusable<Relocation> plan_relocation(Task& task, const HostName& host, const Destination& destination,
                                      const std::string& by) {
  const Record record = TRY(read_instance(task, host));
  if (record.move) {
    return refuse(
        RefusalCode::move_in_flight,
        "{0} is in move {1}; take that to its end with `rehome move follow {0}`, or past a dead box with "
        "`rehome move resolve`",
        host, record.move->id);
  }
  const StandbySummary copy = TRY(find_copy_to_relocate(task, record));
  return relocation_from(
      TRY(gather_for_start(task, task.wiring().config(), record, Mode::offline, destination)), copy, by);
}

Refusable<StandbySummary> find_copy_to_relocate(Task& task, const Record& record) {
  TRY(load_shared_key(task, task.wiring().config(), record.holder));
  const std::optional<StandbySummary> copy = TRY(task.call(hooks::standby_find, record)).copy;
  if (record.eviction && (!copy || copy->lane.id != record.eviction->lane.id)) {
    return refuse(RefusalCode::no_copy,
                  "{} is evicted, and the plugin that serves standby.find does not know its copy",
                  record.host);
  }
  if (!copy) {
    return refuse(RefusalCode::no_copy,
                  "{} has no standby copy; bring box {} back, or see with `rehome prune` what an earlier "
                  "holder has parked",
                  record.host, record.holder);
  }
  return *copy;
}

Refusable<Relocation> relocation_from(StartEvidence evidence, const StandbySummary& copy,
                                      const std::string& by) {
  const Record& record = evidence.record;
  evidence.slots.clear();
  evidence.copy_bytes = copy.bytes;
  const Plan plan = plan_move(evidence);
  if (!plan.ok) return tl::unexpected(plan.blockers.front());

  const FleetEntry& target = *evidence.fleet.find(plan.target.value());
  Move move{MoveId::random(), Mode::offline,     State::none, record.region,
            target.region,    record.holder,     target.box,  {record.holder},
            copy.lane,        record.generation, by,          evidence.now,
            record.holder};
  move.lost = {record.holder};
  move.allow_upgrade = evidence.destination.allow_upgrade;
  move.copied_at = copy.at;
  move.from_eviction = record.eviction.has_value();
  move.stubs = plan.stubs;
  return Relocation{record, copy, std::move(move)};
}

std::string describe_relocation_loss(const Relocation& relocation, Time now) {
  const StandbySummary& copy = relocation.copy;
  const Duration age = std::max(0ms, now - copy.at);
  const BoxName& holder = relocation.record.holder;
  if (relocation.move.from_eviction)
    return text("you vouch that {} is off: the instance has been evicted since {}, so no write is lost",
                holder, copy.at);
  const std::string rest =
      copy.box == holder
          ? text("whatever was written after that is only on {}", holder)
          : text(
                "that was before the instance left {}, whose parked copy is newer; whatever was "
                "written after that is only on {}",
                copy.box, holder);
  return text(
      "you vouch that {} is off, app included, since an app outlives its agent: the standby copy is {} old "
      "(made "
      "on {} at {}, {}), and {}",
      holder, format_duration(age < 1min ? age : std::chrono::floor<std::chrono::seconds>(age)), copy.box,
      copy.at, format_bytes(copy.bytes), rest);
}

Result<LastHeartbeat> read_last_heartbeat(Task& task, const BoxName& box) {
  const Config& config = task.wiring().config();
  const std::optional<StoredBytes> seen = TRY(get_bytes(task, keys::fleet_entry(box)));
  LastHeartbeat last{box, seen ? seen->version : ""};
  const Result<std::optional<FleetEntry>> entry = read_fleet_entry(task, box);
  if (failed_with(entry, Code::corrupt) || !TRY(entry)) return last;
  last.at = (*entry)->at;
  if ((*entry)->is_fresh(task.now(), config.box.silent_after))
    last.listen_until = Deadline(config.moves.heartbeat * 3 / 2);
  return last;
}

Refusable<void> check_box_is_dead(Task& task, const LastHeartbeat& last) {
  TRY(await_heartbeat(task, last.box, last.version, last.listen_until.left()));
  const std::optional<StoredBytes> seen = TRY(get_bytes(task, keys::fleet_entry(last.box)));
  if (!seen || seen->version == last.version) return {};
  return refuse(
      RefusalCode::box_in_use,
      "box {0} is alive; `rehome move run` and `rehome box drain {0}` move instances with no write lost",
      last.box);
}

Refusable<Record> begin_relocation(Task& task, const Relocation& relocation) {
  const Record& seen = relocation.record;
  Record sealed = seen;
  sealed.move = relocation.move;
  const Result<RelocationSeal> seal = task.call(hooks::standby_seal, sealed);
  if (failed_with(seal, Code::conflict)) return refuse(RefusalCode::box_in_use, "{}", seal.error().reason);
  sealed.move->seal = TRY(seal).digest;

  const auto relocated = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    Record record = TRY(existing(present, seen.host));
    if (record.move || record.incarnation != seen.incarnation || record.generation != seen.generation)
      return refuse(RefusalCode::move_in_flight, "{} has begun to move meanwhile; look, and try again",
                    seen.host);
    if ((record.eviction || seen.eviction) && record.revision != seen.revision)
      return refuse(RefusalCode::move_in_flight, "{} has changed meanwhile; look, and try again", seen.host);
    record.move = sealed.move;
    record.staging.reset();
    record.restart.reset();
    record.history.clear();
    return enter_state(State::landing, std::move(record), Step::relocate, relocation.move.requested_by,
                       task.now());
  };
  const Record written = TRY(change_record(task, seen.host, relocated));
  announce_event(task, Disk(task.wiring().config().box.data_dir), written.history.front());
  return written;
}

void remove_relocation_seal(Task& task, const HostName& host, const MoveId& move) {
  static_cast<void>(task.call(hooks::store_remove, keys::seal(host, move)));
}

}  // namespace rehome
