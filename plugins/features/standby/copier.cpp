#include "plugins/features/standby/copier.h"

#include <future>

#include "plugins/features/standby/pacing.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"

namespace rehome::standby {
namespace {

bool begins_with(const std::vector<Round>& all, std::span<const Round> first) {
  if (!first.empty() && is_closing(first.back())) first = first.first(first.size() - 1);
  return first.size() <= all.size() &&
         std::equal(first.begin(), first.end(), all.begin(),
                    [](const Round& a, const Round& b) { return a.id == b.id; });
}

class Copier {
 public:
  Copier(Call& call, const PlacedInstance& placed, Key key, StandbySlot slot)
      : call_(call), placed_(placed), record_(placed.record), key_(std::move(key)), slot_(std::move(slot)) {}

  Result<StandbyPass> update(Duration interval) {
    TRY(require_own_data());
    interval_ = interval;
    if (const Duration left = state().pauses.rest_left(record_.host); left > 0ms) return pass(left);
    const Status kept = bring_up_to_date();
    if (kept) return pass(rest());
    // Delete what the failed round has stored. It may have used up the room that this box's other writes
    // need.
    if (!failed_with(kept, Code::cancelled))
      std::ignore = discard_unfinished_rounds().and_then([this] { return drop_other_lanes(); });
    return Failure(kept.error());
  }

  // Removes this box's copy. After a move it is kept until the new holder has made one, because a relocation
  // would have no other.
  Result<StandbyPass> stop_copying() {
    TRY(call_.call_if_wired(hooks::replica_unfollow, {record_.host}));
    state().audit.forget(record_.host);
    state().pauses.forget(record_.host);
    if (contents() && contents()->incarnation == record_.incarnation && record_.wish != Wish::deleted &&
        record_.holder != call_.box().name) {
      const std::optional<StandbyCopy> newest =
          newest_of(TRY(standby_copies(call_, key_, record_.host)), record_.incarnation);
      if (newest && newest->box == call_.box().name)
        return StandbyPass{
            .come_back = std::max<Duration>(contents()->replication.value_or(0s), call_.box().silent_after)};
    }
    TRY(discard_unfinished_rounds());
    std::optional<Placement> turned_off;
    if (record_.holder == call_.box().name) turned_off = {record_.incarnation, record_.generation};
    if (contents() || turned_off)
      TRY(require_same_record().and_then([&] { return slot_.withdraw(call_, key_, turned_off); }));
    TRY(drop_other_lanes());
    return StandbyPass();
  }

 private:
  const std::optional<Seal>& contents() const { return slot_.copy().contents; }
  DataStore own_store() const { return sign_data_store(key_, call_.box().data_store); }

  PluginState& state() const { return call_.state<PluginState>(); }

  Duration rest() const {
    const Duration usual = state().busy.is_try_due(record_.host) ? 0ms : rest_after(last_round_, interval_);
    return std::max(usual, state().pauses.rest_left(record_.host));
  }

  StandbyPass pass(Duration rest) const {
    const bool is_own = contents() && contents()->incarnation == record_.incarnation;
    return {is_own ? contents()->copied_at : std::nullopt, rest, slot_.copy().stretched_interval};
  }

  Result<int64_t> instance_bytes() const {
    const Instance& instance = placed_.instance;
    return TRY(call_.call(hooks::archive_survey, {instance.dir, instance.app.selection})).bytes;
  }

  Result<bool> has_shrunk_from(int64_t bytes) const { return TRY(instance_bytes()) < bytes - bytes / 16; }

  // While a renewal is put off, further rounds may use up the room that it needs. So an instance that has
  // shrunk, and may fit now, does not wait.
  Result<bool> is_renewal_put_off() const {
    const std::optional<int64_t> too_large = state().renewals.size_too_large(record_.host);
    return too_large && !TRY(has_shrunk_from(*too_large));
  }

  // Adds a round to the current lane, and renews the lane if it has grown too large. The copy is never
  // deleted to make room, so a lane is also renewed early, while the store still has room for a second one.
  Status bring_up_to_date() {
    TRY(drop_other_lanes());
    std::optional<Sender> current = TRY(open_current());
    if (!current) return start_new_lane(nullptr);
    if (TRY(is_renewal_put_off())) return refresh(contents()->lane, *current);
    Status refreshed = refresh(contents()->lane, *current, size_if_sent_anew(current->rounds()));
    const bool is_short_of_room = failed_with(refreshed, Code::forbidden);
    if (!is_short_of_room && (!refreshed || !is_overgrown(current->rounds()))) return refreshed;

    if (is_short_of_room) TRY(discard_unfinished_rounds());
    const int64_t bytes = TRY(instance_bytes());
    const Stopwatch clock;
    Status renewed = start_new_lane(is_short_of_room ? nullptr : &*current);
    if (!failed_with(renewed, Code::forbidden)) return renewed;
    constexpr int64_t rest_per_failed_renewal = 20;
    state().renewals.put_off(record_.host, clock.elapsed() * rest_per_failed_renewal, bytes);
    TRY(drop_other_lanes());
    if (!is_short_of_room) return {};
    if (TRY(has_shrunk_from(bytes))) return renewed;
    std::optional<Sender> reopened = TRY(open_current());
    return reopened ? refresh(contents()->lane, *reopened) : renewed;
  }

  // Checks that the directory still holds this placement's data. A move holds the row before it touches the
  // directory, and a directory that has come back has a new marker.
  Status require_own_data() const {
    const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
    if (!row || !row->hold.empty())
      return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
    return check_is_fit_to_move(placed_.instance, call_.box().name, record_.incarnation, record_.generation);
  }

  // Call this before deleting anything. This box may have been declared lost during a long pass, and a
  // relocation may be landing from its lane.
  Status require_same_record() const {
    const std::optional<Record> now = TRY(get_object<Record>(call_, keys::record(record_.host)));
    if (now && !now->move && now->generation == record_.generation) return {};
    return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
  }

  Result<std::vector<std::string>> own_lanes() const {
    return Disk(call_.box().data_dir).operations_of(record_.host, hooks::standby_send.name);
  }

  // No copy refers to these rounds, so they can be deleted without first writing to a store that may be full.
  Status discard_unfinished_rounds() const {
    for (const std::string& lane : TRY(own_lanes()))
      TRY(Sender::discard_unfinished(call_, record_.host, lane, hooks::standby_send));
    return {};
  }

  Status drop_other_lanes() {
    std::vector<std::string> lanes = TRY(own_lanes());
    if (contents()) std::erase(lanes, contents()->lane.id.str());
    if (lanes.empty()) return {};
    TRY(discard_unfinished_rounds());
    TRY(require_same_record());
    TRY(slot_.write(call_, key_, slot_.copy()));
    for (const std::string& lane : lanes) TRY(Sender::drop(call_, record_.host, lane, hooks::standby_send));
    return {};
  }

  // Opens the copy's lane, or returns nothing if no round may be added to it. A sender that has lost its base
  // would clear the lane, and rounds that never reach a commit would fill the store.
  Result<std::optional<Sender>> open_current() const {
    if (!contents() || contents()->incarnation != record_.incarnation ||
        contents()->lane.store != own_store())
      return std::nullopt;
    Sender sender = TRY(Sender::open(call_, key_, record_.host, contents()->lane, hooks::standby_send));
    if (!begins_with(sender.rounds(), contents()->rounds) || is_overgrown(sender.rounds(), 2))
      return std::nullopt;
    if (TRY(state().audit.finds_intact(call_, key_, record_.host, contents()->lane.id, sender,
                                       interval_ / 10)))
      return sender;
    call_.log(Level::warning,
              text("{}: the store has lost a part of the standby copy, or damaged one, so it is sent anew",
                   record_.host));
    return std::nullopt;
  }

  // If the pause budget delays the next copy beyond the interval, returns the age that this copy will reach.
  std::optional<Duration> stretched_interval(Duration round) const {
    const Duration rest = state().pauses.rest_left(record_.host);
    if (rest <= rest_after(round, interval_) || rest + 2 * round <= interval_) return std::nullopt;
    return rest + 2 * round;
  }

  Status refresh(const Lane& lane, Sender& sender, int64_t headroom = 0) {
    const Stopwatch clock;
    StandbyCopy copy = TRY(take_snapshot(call_, key_, placed_, lane, sender, headroom));
    TRY(require_own_data());
    const std::vector<Path>& torn = copy.contents->rounds.back().torn_files;
    if (!torn.empty() && (!contents() || contents()->rounds.back().torn_files != torn))
      call_.log(Level::warning,
                text("{}: the app overwrites these files faster than they can be read, so the "
                     "standby copy has them torn: {}",
                     record_.host, join(torn)));
    copy.stretched_interval = stretched_interval(clock.elapsed());
    if (copy.stretched_interval && !slot_.copy().stretched_interval)
      call_.log(Level::warning,
                text("{}: the standby interval is stretched from {} to {}, because each copy pauses the app; "
                     "a database in WAL mode needs no pause",
                     record_.host, format_duration(interval_), format_duration(*copy.stretched_interval)));
    TRY(slot_.write(call_, key_, std::move(copy)));
    last_round_ = clock.elapsed();
    return {};
  }

  // The old lane is kept up to date while the new one's first round is sent.
  Status start_new_lane(Sender* current) {
    const Lane lane{new_standby_lane(record_.generation), own_store()};
    Sender sender = TRY(Sender::open(call_, key_, record_.host, lane, hooks::standby_send));
    if (current != nullptr) {
      std::future<Status> first = std::async(
          std::launch::async, [&] { return send_first_round(*call_.branch(), placed_.instance, sender); });
      while (first.wait_for(rest()) != std::future_status::ready) TRY(refresh(contents()->lane, *current));
      TRY(first.get());
    }
    TRY(refresh(lane, sender));
    return drop_other_lanes();
  }

  Call& call_;
  const PlacedInstance& placed_;
  const Record& record_;
  Key key_;
  StandbySlot slot_;
  Duration interval_ = 0ms;
  Duration last_round_ = 0ms;
};

}  // namespace

Result<StandbyPass> update_copy(Call& call, const PlacedInstance& placed) {
  const Record& record = placed.record;
  if (record.move) return StandbyPass();
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {record.host})).row;
  Key key = TRY(load_box_key(call.box()));
  StandbySlot slot = TRY(StandbySlot::read(call, key, record.host, call.box().name));
  Copier copier(call, placed, std::move(key), std::move(slot));
  if (record.holder != call.box().name || record.wish == Wish::deleted) return copier.stop_copying();
  if (record.eviction) return StandbyPass();
  // If the registry was lost, or the app is missing from the config, it is not known whether the operator
  // wants a copy. So leave the copy as it is.
  const App& app = placed.instance.app;
  if (!row || row->incarnation != record.incarnation || (!row->replication && !app.is_known()))
    return StandbyPass{.come_back = call.box().silent_after};
  const std::optional<Duration> interval = row->standby_interval(app);
  return interval ? copier.update(*interval) : copier.stop_copying();
}

}  // namespace rehome::standby
