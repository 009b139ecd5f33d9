#include "plugins/roles/landing/landing.h"

#include "plugins/lib/files/rollback_reserve.h"
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/role/starting.h"
#include "plugins/lib/role/stopping.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/roles/landing/ahead.h"
#include "plugins/roles/landing/checklist.h"
#include "plugins/roles/landing/checks.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/probing.h"
#include "plugins/roles/landing/recall.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::landing {
namespace {

// Parks what the move landed or rendered, and then deletes its row. A row that is not the move's is left,
// and so is all that belongs with it.
Status undo(Call& call, const RoleRequest& request, const Journal<Footprint>& journal,
            const std::string& move) {
  const HostName& host = request.record.host;
  const std::optional<Row> found = TRY(call.call(hooks::registry_row, {host})).row;
  if (!found) return {};
  // It was declared lost after it had released the hold. A newer move would take the row, and leave the data.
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
  // The app never ran on it, so the source has all of it.
  if (!journal->opening) vouch_for_parked(call, parking, instance, std::nullopt);
  TRY(call.call(hooks::registry_delete_if_held, {host, move}));
  return {};
}

// The move, or its rollback, still has the row.
Status open_late(Call& call, const RoleRequest& request, const MoveMoment& moment) {
  if (const std::string hold = TRY(row_of(call, moment.host)).hold; !hold.empty()) {
    TRY(write_marker(call, request.record, request.instance));
    TRY(let_run(call, request.instance, hold));
  }
  return route_here(call, moment);
}

Status settle(Call& call, const RoleRequest& request) {
  const std::string& operation = request.settle;
  const HostName& host = request.record.host;
  if (is_lane_id(operation)) return Receiver::drop(call, host, operation, hooks::landing);
  TRY(release_rollback_reserve(call.box(), request.instance));
  Journal<Footprint> journal = TRY(open_footprint(call, host, operation));
  const std::optional<MoveMoment> moment = as_lost_holder(request.record, request.instance, call.box().name);
  if (moment && moment->move.str() == operation && journal->opening) {
    TRY(open_late(call, request, *moment));
  } else if (!journal->at_source) {
    // If the move still holds the row, it was aborted or this box was declared lost.
    TRY(undo(call, request, journal, operation));
  }
  return journal.remove_with(hash_cache(call, operation).parent_path());
}

std::string upgrade_in(const std::vector<Item>& items) {
  for (const Item& item : items) {
    if (item.id == items::release.id && item.detail.starts_with(upgrade_mark))
      return item.detail.substr(upgrade_mark.size());
  }
  return "";
}

class Landing {
 public:
  Landing(Call& call, const RoleRequest& request)
      : call_(call),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        id_(move_.id.str()) {}

  Result<RoleAnswer> play() {
    switch (move_.state) {
      case State::reverting:
        return revert();
      case State::open:
      case State::finishing:
        return open();
      case State::landing:
      case State::landed:
        return land();
      case State::probing:
        return probe(call_, request_);
      default:
        return prepare();
    }
  }

 private:
  // Items write the journal too, so it is read afresh after them.
  Result<Journal<Footprint>> journal() const { return open_footprint(call_, record_.host, id_); }

  Status take_part() const {
    Journal<Footprint> entries = TRY(journal());
    if (entries.exists()) return {};
    entries->dir = request_.instance.dir;
    return entries.save("begun");
  }

  Result<RoleAnswer> prepare() const {
    TRY(take_part());
    // The runtime sets its observer up now, to keep that out of the pause.
    if (move_.state == State::preparing && !request_.stored_report)
      static_cast<void>(call_.call_if_wired(hooks::runtime_observe, {request_.instance}));
    std::vector<Item> items{check_row(call_, request_)};
    if (!items.front().passes() || !TRY(is_before_stop()))
      return verdict(items, Phase::preparing, Phase::preparing);

    const Clearance clearance = TRY(check_before_stop(call_, request_));
    items.insert(items.end(), clearance.unmet.begin(), clearance.unmet.end());
    RoleAnswer answer = verdict(items, Phase::preparing, Phase::preparing);
    if (move_.state == State::preparing && clearance.unmet.empty())
      answer = TRY(catch_up(call_, request_, items.front()));
    answer.findings->checked = clearance.checked;
    // The source of an early release compares the builds itself. The command may need the directory.
    if (move_.mode == Mode::offline && !clearance.checked && !request_.instance.app.version.empty())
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
    TRY(take_part());
    RoleAnswer answer = verdict(check_all_items(call_, request_).items, Phase::landed, Phase::landing);
    if (move_.state != State::landing || answer.findings->phase != Phase::landed) return answer;
    const Proposal landed{.step = Step::landed, .upgrade = upgrade_in(answer.findings->items)};
    if (move_.mode == Mode::live) {
      answer.proposal = landed;
      return answer;
    }
    // A second pass judges the directory in its place, as open will. Any trouble must show before then.
    if (request_.stored_report && request_.stored_report->findings.phase == Phase::landed &&
        TRY(journal())->repairs == 0)
      answer.proposal = landed;
    answer.again = true;
    return answer;
  }

  Result<RoleAnswer> revert() const {
    TRY(release_rollback_reserve(call_.box(), request_.instance));
    const Journal<Footprint> entries = TRY(journal());
    if (entries.exists()) TRY(undo(call_, request_, entries, id_));
    TRY(Receiver::drop(call_, record_.host, move_.lane.id.str(), hooks::landing));
    return RoleAnswer{Findings{Phase::reverted}};
  }

  // Verify all items again; have that report stored; release the hold; remove the staged archive.
  Result<RoleAnswer> open() const {
    TRY(release_rollback_reserve(call_.box(), request_.instance));
    Journal<Footprint> entries = TRY(journal());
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
    if (entries->opening) return go_on_opening(entries);
    if (hold.empty()) {
      if (!found || !was_cleared) {
        return failure(Code::conflict,
                       "the row's hold is gone, and this box did not clear the move to open; nothing starts");
      }
      entries->opening = entries->released = true;
      entries->items = request_.stored_report->findings.items;
      TRY(entries.save("opening"));
      return go_on_opening(entries);
    }

    TRY(take_part());
    const Checked checked = check_all_items(call_, request_);
    RoleAnswer answer = verdict(checked.items, Phase::landed, Phase::landing);
    answer.again = answer.findings->cleared_to_open = answer.findings->phase == Phase::landed;
    if (!answer.again || !was_cleared) return answer;
    entries = TRY(journal());
    note_opening(*entries, checked);
    TRY(entries.save("opening"));
    return go_on_opening(entries);
  }

  static void note_opening(Footprint& entries, const Checked& checked) {
    entries.opening = true;
    entries.items = checked.items;
    entries.store = checked.seal->lane.store.url;
    // A standby copy stays whole until this box has made its own.
    if (checked.seal->copied_at) return;
    for (const Round& round : checked.seal->rounds) {
      for (const Segment& segment : round.file_segments) entries.staged_archive.push_back(segment.key);
    }
  }

  Status release(Journal<Footprint>& entries) const {
    const Instance& instance = request_.instance;
    // The marker comes after before_start, so that hook never runs beside an app that has started.
    if (!TRY(is_present(instance.marker_file)))
      TRY(call_before_start(call_, record_, instance, entries->source_dir));
    // A live move's probe has written the marker already, so only an offline move awaits these databases.
    TRY(write_marker(call_, record_, instance, entries->used_databases));
    TRY(let_run(call_, instance, id_));
    entries->released = true;
    return entries.save("released");
  }

  // Three calls: the agent starts the app after the first, and stores the report after the second.
  Result<RoleAnswer> go_on_opening(Journal<Footprint>& entries) const {
    RoleAnswer answer{
        .findings = Findings{.phase = Phase::opened, .items = entries->items, .cleared_to_open = true},
        .released = true};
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

  Status remove_staged(Journal<Footprint>& entries) const {
    TRY(Receiver::drop(call_, record_.host, move_.lane.id.str(), hooks::landing));
    if (entries->staged_archive.empty()) return {};
    for (const std::string& key : entries->staged_archive)
      TRY(call_.call(hooks::store_remove, {entries->store, key}));
    entries->staged_archive.clear();
    return entries.save("cleared");
  }

  Call& call_;
  const RoleRequest& request_;
  const Record& record_;
  const Move& move_;
  std::string id_;
};

}  // namespace

Result<RoleAnswer> play(Call& call, const RoleRequest& request) {
  const auto turn = TRY(call.state<MoveMemory<Recall>>().take_turn(request.record.host));
  if (!request.settle.empty()) {
    TRY(settle(call, request));
    return RoleAnswer{};
  }
  if (request.record.move) return Landing(call, request).play();
  return request.record.staging ? receive_ahead(call, request) : RoleAnswer{};
}

}  // namespace rehome::landing
