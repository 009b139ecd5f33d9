#include "plugins/roles/landing/landing.h"

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/worker_threads.h"
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/role/starting.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/landing/arriving_asleep.h"
#include "plugins/roles/landing/checklist.h"
#include "plugins/roles/landing/checks.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::landing {
namespace {

// The timers and the other schedule items may change until the cut. Landing them early only saves time, so
// one that waits does not hold the cut up.
bool is_only_preloaded(std::string_view item) {
  const ItemInfo* known = find_item(item);
  return known != nullptr && known->subject == ItemSubject::schedule;
}

// Applies the rounds that `move stage` has sent, with no move in flight.
Result<RoleAnswer> receive_ahead(Call& call, const RoleRequest& request) {
  const Lane& lane = request.record.staging.value().lane;
  const Key key = TRY(load_box_key(call.box()));
  const std::optional<Chain> chain = TRY(get_chain(call, key, request.record, lane.id));
  if (!chain) return RoleAnswer{Findings{Phase::preparing}};
  std::vector<RoundSource> sources = TRY(round_sources(key, lane, chain->rounds));
  for (RoundSource& source : sources) source.reserve = call.box().reserve_bytes;
  Receiver receiver = TRY(Receiver::open(call, request.instance, lane.id, hooks::landing));
  TRY(in_background([&] { return receiver.apply_databases(sources); }));
  TRY(in_background([&] { return receiver.apply_files(sources); }));
  return RoleAnswer{Findings{.phase = Phase::preparing, .staged = chain->request}};
}

// While a live move prepares: applies the new rounds, checks every item as far as that is possible yet, and
// reports whether this box is ready for the cut.
Result<RoleAnswer> check_rounds_ahead(Call& call, const RoleRequest& request, const Item& row) {
  const Record& record = request.record;
  const Key key = TRY(load_box_key(call.box()));
  std::optional<Chain> chain = TRY(get_chain(call, key, record, record.move.value().lane.id));
  // A new revision of the record may mean a new setting, and the source answers it with a new round.
  if (!chain || !chain->forecast || chain->forecast->move != record.move->id || chain->rounds.empty() ||
      chain->revision != record.revision)
    return answer_from({row}, Phase::preparing, Phase::preparing);
  const int64_t rounds = std::ssize(chain->rounds);
  if (const std::optional<Report>& last = request.stored_report;
      last && last->findings.ready && last->findings.staged == rounds)
    return RoleAnswer{last->findings};

  // A rollback would send its writes to the source's data store, and the app would be down until it had.
  if (const Move& move = *record.move; move.source_store && *move.source_store != move.lane.store)
    TRY(check_reach(call, call.box(), move.id, *move.source_store, move.source));
  if (!may_skip_probe(call, request, chain->forecast->asleep_since, chain->forecast->build))
    TRY(await_port(call, request.instance));
  chain->forecast->rounds = std::move(chain->rounds);
  std::vector<Item> items = check_ahead(call, request, row, std::move(*chain->forecast));
  std::erase_if(items, [](const Item& item) {
    return item.status == ItemStatus::waiting && is_only_preloaded(item.id);
  });
  RoleAnswer answer = answer_from(std::move(items), Phase::preparing, Phase::preparing);
  Findings& findings = *answer.findings;
  findings.ready = findings.reason.empty();
  if (findings.ready) make_rollback_reserve(call.box(), request.instance);
  findings.staged = findings.ready ? rounds : 0;
  // Only the real seal can make an item ok, so these are reported as waiting. What SQLite's check has found
  // is kept, since it is worth showing before the cut.
  for (Item& item : findings.items) {
    if (item.status == ItemStatus::ok && item.id != items::row.id)
      item = {.id = item.id, .detail = item.id == items::db.id ? item.detail : ""};
  }
  return answer;
}

// Parks what the move landed or rendered, and then deletes its row. If the row is not this move's, neither it
// nor the data is touched.
Status undo(Call& call, const RoleRequest& request, const Journal<LandingEntries>& journal,
            const std::string& move) {
  const HostName& host = request.record.host;
  const std::optional<Row> found = TRY(call.call(hooks::registry_row, {host})).row;
  if (!found) return {};
  // This box was declared lost after it had released the hold, so it takes the hold again. Otherwise a newer
  // move would take over the row, and leave the data in place.
  if (found->hold.empty() && journal->opening && request.record.holder != call.box().name) {
    TRY(call.call(hooks::registry_hand_over_hold, {host, move, move}));
  } else if (found->hold != move) {
    return {};
  }
  Instance instance = request.instance;
  instance.dir = journal->dir;
  if (journal->opening || TRY(is_landed(*journal))) TRY(fence_and_stop(call, instance));
  const Parking parking(call, Disk(call.box().data_dir), instance,
                        move + (journal->opening ? "-rolled-back" : "-landed"));
  if (TRY(is_landed(*journal))) TRY(parking.park(instance.dir));
  TRY(parking.park_files());
  // The app never ran on this copy, so the source has all of it.
  if (!journal->opening) mark_prunable(call, parking, instance, std::nullopt);
  TRY(forget_sleep(call, host));
  TRY(call.call(hooks::registry_delete_if_held, {host, move}));
  return {};
}

// Starts serving on a box that was declared lost and yet remained the holder. The move or its rollback may
// still hold the row.
Status open_as_lost_holder(Call& call, const RoleRequest& request, const MoveMoment& moment) {
  if (const std::string hold = TRY(row_of(call, moment.host)).hold; !hold.empty()) {
    TRY(write_marker(call, request.record, request.instance));
    TRY(unfence_and_release(call, request.instance, hold));
  }
  return route_here(call, moment);
}

// Cleans up after a move or a lane that the record no longer shows.
Status settle(Call& call, const RoleRequest& request) {
  const std::string& operation = request.settle;
  const HostName& host = request.record.host;
  if (is_lane_id(operation)) return Receiver::drop(call, host, operation, hooks::landing);
  TRY(release_rollback_reserve(call.box(), request.instance));
  Journal<LandingEntries> journal = TRY(open_landing_journal(call, host, operation));
  const std::optional<MoveMoment> moment =
      last_move_if_lost_holder(request.record, request.instance, call.box().name);
  if (moment && moment->move.str() == operation && journal->opening) {
    TRY(open_as_lost_holder(call, request, *moment));
  } else if (!journal->at_source) {
    // If the move still holds the row, it was aborted or this box was declared lost.
    TRY(undo(call, request, journal, operation));
  }
  return journal.remove_with(file_hash_cache(call, operation).parent_path());
}

// One pass in a move. The private methods are in the order of the states.
class Landing {
 public:
  Landing(Call& call, const RoleRequest& request)
      : call_(call),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        id_(move_.id.str()) {}

  Result<RoleAnswer> run_pass() {
    const StateProperties& state = properties(move_.state);
    if (move_.state == State::reverting) return revert();
    if (!state.target_holds()) return prepare();
    if (!state.app_may_run()) return land();
    if (!state.is_committed()) return probe(call_, request_);
    return open();
  }

 private:
  // The items write the journal too, so it must be read again after they have run.
  Result<Journal<LandingEntries>> journal() const { return open_landing_journal(call_, record_); }

  // Creates the journal. This must come before the row is created.
  Status begin_journal() const {
    Journal<LandingEntries> entries = TRY(journal());
    if (entries.exists()) return {};
    TRY(forget_sleep(call_, record_.host));  // An earlier stay may have left its note.
    entries->dir = request_.instance.dir;
    return entries.save("begun");
  }

  Result<RoleAnswer> prepare() const {
    TRY(begin_journal());
    // Have the runtime set up its observer now, to keep that out of the pause.
    if (move_.state == State::preparing && !request_.stored_report)
      static_cast<void>(call_.call_if_wired(hooks::runtime_observe, {request_.instance}));
    const Item row = check_row(call_, request_);
    std::vector<Item> items{row};
    if (!row.passes() || !TRY(is_before_stop()))
      return answer_from(items, Phase::preparing, Phase::preparing);

    const PreStopResult pre_stop = TRY(check_before_stop(call_, request_));
    items.insert(items.end(), pre_stop.unmet.begin(), pre_stop.unmet.end());
    RoleAnswer answer = answer_from(items, Phase::preparing, Phase::preparing);
    if (move_.state == State::preparing && pre_stop.unmet.empty())
      answer = TRY(check_rounds_ahead(call_, request_, row));
    answer.findings->checked = pre_stop.checked;
    // A source that runs rehome 0.1 sends no facts, and compares the builds itself. An error is ignored,
    // because the `version` command may need the directory.
    if (move_.mode == Mode::offline && !pre_stop.checked && !request_.instance.app.version.empty())
      answer.findings->build =
          call_.call(hooks::runtime_version, {request_.instance}).value_or(BuildName()).build;
    return answer;
  }

  // An offline move stays in `stopping` after the stop, until it is sealed.
  Result<bool> is_before_stop() const {
    if (move_.mode == Mode::live || move_.state != State::stopping) return move_.state == State::preparing;
    const std::optional<Report> source =
        TRY(get_object<Report>(call_, keys::report(record_.host, id_, name_of(Part::source), move_.source)));
    return !source || !source->findings.held;
  }

  Result<RoleAnswer> land() const {
    TRY(begin_journal());
    const Checked checked = check_all_items(call_, request_);
    RoleAnswer answer = answer_from(checked.items, Phase::landed, Phase::landing);
    if (move_.state != State::landing || answer.findings->phase != Phase::landed) return answer;
    const Proposal landed{.step = Step::landed, .upgrade = checked.upgrade};
    if (move_.mode == Mode::live) {
      answer.proposal = landed;
      return answer;
    }
    // An offline move needs a second pass, which checks the directory in its place as `open` will. Any
    // problem must show while the move can still be aborted.
    if (request_.stored_report && request_.stored_report->findings.phase == Phase::landed &&
        TRY(journal())->repairs == 0) {
      TRY(call_before_open(call_, record_, request_.instance));
      answer.proposal = landed;
    }
    answer.again = true;
    return answer;
  }

  // Checks all items once more, and has the agent store that report. Only a later pass, which finds the
  // report stored, marks the journal as opening. After a live move's probe it is marked already.
  Result<RoleAnswer> open() const {
    TRY(release_rollback_reserve(call_.box(), request_.instance));
    Journal<LandingEntries> entries = TRY(journal());
    const bool was_cleared = request_.stored_report && request_.stored_report->findings.cleared_to_open;
    const std::optional<Row> found = TRY(call_.call(hooks::registry_row, {record_.host})).row;
    std::string hold = found ? found->hold : "";
    // The source was lost in a rollback, so the instance stays here after all.
    if (move_.rollback && hold == move_.rollback->id.str()) {
      TRY(call_.call(hooks::registry_hand_over_hold, {record_.host, hold, id_}));
      hold = id_;
    }
    if (!hold.empty() && hold != id_)
      return failure(Code::conflict, "the row is held by another operation, {}", hold);
    if (entries->opening) return continue_opening(entries);
    if (hold.empty()) {
      if (!found || !was_cleared) {
        return failure(Code::conflict,
                       "the row's hold is gone, and this box did not clear the move to open; nothing starts");
      }
      entries->opening = entries->released = true;
      entries->items = request_.stored_report->findings.items;
      TRY(entries.save("opening"));
      return continue_opening(entries);
    }

    TRY(begin_journal());
    const Checked checked = check_all_items(call_, request_);
    RoleAnswer answer = answer_from(checked.items, Phase::landed, Phase::landing);
    answer.again = answer.findings->cleared_to_open = answer.findings->phase == Phase::landed;
    if (!answer.again || !was_cleared) return answer;
    entries = TRY(journal());
    record_opening(*entries, checked);
    TRY(entries.save("opening"));
    return continue_opening(entries);
  }

  static void record_opening(LandingEntries& entries, const Checked& checked) {
    entries.opening = true;
    entries.items = checked.items;
    entries.store = checked.seal->lane.store.url;
    // A relocation's segments belong to a standby copy, which must stay whole until this box has made its
    // own.
    if (checked.seal->copied_at) return;
    for (const Round& round : checked.seal->rounds) {
      for (const Segment& segment : round.file_segments) entries.staged_archive.push_back(segment.key);
    }
  }

  Status release(Journal<LandingEntries>& entries) const {
    const Instance& instance = request_.instance;
    // The marker is written after before_start, so that hook never runs while the app does.
    if (!TRY(is_present(instance.marker_file)))
      TRY(call_before_start(call_, record_, instance, entries->source_dir));
    // A live move's probe has written the marker already, so only an offline move awaits these databases.
    TRY(write_marker(call_, record_, instance, entries->used_databases));
    if (arrives_asleep(call_, request_, entries->asleep_since))
      TRY(leave_asleep(call_, request_, *entries->asleep_since));
    TRY(unfence_and_release(call_, instance, id_));
    entries->released = true;
    return entries.save("released");
  }

  // Takes three passes. The first releases the hold, and the agent then starts the app unless it sleeps. The
  // second routes requests here, and the agent then stores the report. The third removes the staged data.
  Result<RoleAnswer> continue_opening(Journal<LandingEntries>& entries) const {
    RoleAnswer answer{
        .findings = Findings{.phase = Phase::opened, .items = entries->items, .cleared_to_open = true},
        .released = true};
    answer.findings->asleep = arrives_asleep(call_, request_, entries->asleep_since);
    if (!entries->released) {
      TRY(release(entries));
      answer.findings->phase = move_.mode == Mode::live ? Phase::probing : Phase::landed;
      answer.again = true;
    } else if (!request_.stored_report || request_.stored_report->findings.phase != Phase::opened) {
      TRY(route_here(call_, moment_of(record_, request_.instance, call_.box().name)));
      answer.again = true;
    } else if (const Status removed = remove_staged(entries); !removed) {
      call_.log(Level::warning,
                text("{}: the staged archive stays until finish: {}", record_.host, removed.error()));
    }
    return answer;
  }

  Status remove_staged(Journal<LandingEntries>& entries) const {
    TRY(Receiver::drop(call_, record_.host, move_.lane.id.str(), hooks::landing));
    if (entries->staged_archive.empty()) return {};
    for (const std::string& key : entries->staged_archive)
      TRY(call_.call(hooks::store_remove, {entries->store, key}));
    entries->staged_archive.clear();
    return entries.save("cleared");
  }

  Result<RoleAnswer> revert() const {
    TRY(release_rollback_reserve(call_.box(), request_.instance));
    const Journal<LandingEntries> entries = TRY(journal());
    if (entries.exists()) TRY(undo(call_, request_, entries, id_));
    TRY(Receiver::drop(call_, record_.host, move_.lane.id.str(), hooks::landing));
    return RoleAnswer{Findings{Phase::reverted}};
  }

  Call& call_;
  const RoleRequest& request_;
  const Record& record_;
  const Move& move_;
  std::string id_;
};

}  // namespace

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request) {
  const auto lock = TRY(call.state<LandingState>().moves.try_lock(request.record.host));
  if (!request.settle.empty()) {
    TRY(settle(call, request));
    call.state<LandingState>().moves.forget(request.record.host, request.settle);
    return RoleAnswer{};
  }
  if (request.record.move) return Landing(call, request).run_pass();
  return request.record.staging ? receive_ahead(call, request) : RoleAnswer{};
}

Status call_before_open(Call& call, const Record& record, const Instance& instance) {
  Status passed = call.call_if_wired(hooks::before_open, moment_of(record, instance, call.box().name));
  if (passed || passed.error().outcome != Outcome::fail || !record.move->is_lost(record.move->source))
    return passed;
  call.log(Level::warning,
           text("{}: the move goes on, as its source is lost: {}", record.host, passed.error()));
  return {};
}

Status call_before_start(Call& call, const Record& record, const Instance& instance, const Path& source_dir) {
  if (!call.is_wired(hooks::before_start)) return {};
  TRY(call.call(hooks::before_start, moment_of(record, instance, call.box().name)));
  return require_no_old_path(instance, TRY(call.call(hooks::runtime_environment, {instance})).variables,
                             source_dir);
}

}  // namespace rehome::landing
