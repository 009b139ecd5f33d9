#include "plugins/landing/landing.h"

#include "plugins/common/handover.h"
#include "plugins/common/items.h"
#include "plugins/common/receiver.h"
#include "plugins/landing/checklist.h"
#include "sdk/model/hooks/observers.h"

namespace rehome::landing {
namespace {

Result<RoleAnswer> receive_ahead(Call& call, const RoleRequest& request) {
  const Lane& lane = request.record.staging.value().lane;
  const Key key = TRY(load_box_key(call.box()));
  const std::optional<Chain> chain = TRY(get_chain(call, key, request.record, lane.id));
  if (!chain) return RoleAnswer{Findings{Phase::preparing}};
  Receiver receiver = TRY(Receiver::open(call, key, request.instance, lane, hooks::landing));
  TRY(receiver.apply_databases(chain->rounds));
  TRY(receiver.apply_files(chain->rounds));
  return RoleAnswer{Findings{.phase = Phase::preparing, .staged = chain->request}};
}

// Parks what the move landed or rendered, and then deletes its row. A row that is not the move's is left,
// and so is all that belongs with it.
Status undo(Call& call, const RoleRequest& request, const Journal<Entries>& journal,
            const std::string& move) {
  const HostName& host = request.record.host;
  const std::optional<Row> found = TRY(call.call(hooks::registry_row, {host})).row;
  if (!found || found->hold != move) return {};
  Instance instance = request.instance;
  instance.dir = journal->dir;
  const Parking parking(call, Disk(call.box().data_dir), instance, move + "-landed");
  if (TRY(is_landed(journal))) TRY(parking.park(instance.dir));
  TRY(parking.park_files());
  TRY(call.call(hooks::registry_delete_if_held, {host, move}));
  return {};
}

Status settle(Call& call, const RoleRequest& request) {
  const std::string& operation = request.settle;
  const HostName& host = request.record.host;
  if (operation.starts_with(name_kinds::Lane::prefix))
    return Receiver::drop(call, host, operation, hooks::landing);
  Journal<Entries> journal = TRY(open_journal(call, host, operation));
  // A move that ended before this box opened was aborted.
  if (!journal->opening) TRY(undo(call, request, journal, operation));
  TRY(remove_durably(hash_cache(call, operation).parent_path()));
  return journal.remove();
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
      default:
        return prepare();
    }
  }

 private:
  // Items write the journal too, so it is read afresh after them.
  Result<Journal<Entries>> journal() const { return open_journal(call_, record_.host, id_); }

  Status take_part() const {
    Journal<Entries> entries = TRY(journal());
    if (entries.exists()) return {};
    entries->dir = request_.instance.dir;
    return entries.save("begun");
  }

  static RoleAnswer verdict(std::vector<Item> items, Phase passing, Phase busy) {
    Findings findings{.phase = passing, .items = std::move(items)};
    explain_unmet(findings, busy);
    return {findings};
  }

  Result<RoleAnswer> prepare() const {
    TRY(take_part());
    return verdict({check_row(call_, request_)}, Phase::preparing, Phase::preparing);
  }

  Result<RoleAnswer> land() const {
    TRY(take_part());
    RoleAnswer answer = verdict(check_all_items(call_, request_).items, Phase::landed, Phase::landing);
    if (move_.state != State::landing || answer.findings->phase != Phase::landed) return answer;
    // A second pass judges the directory in its place, as open will. Any trouble must show before then.
    if (request_.stored_report && request_.stored_report->findings.phase == Phase::landed &&
        TRY(journal())->repairs == 0)
      answer.proposal = {Step::landed};
    answer.again = true;
    return answer;
  }

  Result<RoleAnswer> revert() const {
    const Journal<Entries> entries = TRY(journal());
    if (entries.exists()) TRY(undo(call_, request_, entries, id_));
    TRY(Receiver::drop(call_, record_.host, move_.lane.id.str(), hooks::landing));
    return RoleAnswer{Findings{Phase::reverted}};
  }

  // Verify all items again; have that report stored; release the hold; remove the staged archive.
  Result<RoleAnswer> open() const {
    Journal<Entries> entries = TRY(journal());
    const bool was_cleared = request_.stored_report && request_.stored_report->findings.cleared_to_open;
    const std::optional<Row> found = TRY(call_.call(hooks::registry_row, {record_.host})).row;
    const std::string hold = found ? found->hold : "";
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

  static void note_opening(Entries& entries, const Checked& checked) {
    entries.opening = true;
    entries.items = checked.items;
    entries.store = checked.seal->lane.store.url;
    for (const Round& round : checked.seal->rounds) {
      for (const Segment& segment : round.file_segments) entries.staged_archive.push_back(segment.key);
    }
  }

  Status release(Journal<Entries>& entries) const {
    const Instance& instance = request_.instance;
    // The marker comes after before_start, so that hook never runs beside an app that has started.
    if (!TRY(is_present(instance.marker_file))) {
      TRY(call_.call_if_wired(hooks::before_start, moment_of(record_, instance, call_.box().name)));
      TRY(save_document(instance.marker_file, Marker{record_.incarnation, record_.generation}));
      TRY(call_.fault_point("landing.marker"));
    }
    TRY(call_.call(hooks::runtime_fence, {instance, false}));
    TRY(call_.call(hooks::registry_release_hold, {record_.host, id_}));
    entries->released = true;
    return entries.save("released");
  }

  // Three calls: the agent starts the app after the first, and stores the report after the second.
  Result<RoleAnswer> go_on_opening(Journal<Entries>& entries) const {
    RoleAnswer answer{
        .findings = Findings{.phase = Phase::opened, .items = entries->items, .cleared_to_open = true},
        .released = true};
    if (!entries->released) {
      TRY(release(entries));
      answer.findings->phase = Phase::landed;
      answer.again = true;
    } else if (!request_.stored_report || request_.stored_report->findings.phase != Phase::opened) {
      const MoveMoment moment = moment_of(record_, request_.instance, call_.box().name);
      TRY(call_.call_if_wired(hooks::route_point, moment));
      TRY(call_.call_if_wired(hooks::route_resume, moment));
      answer.again = true;
    } else if (const Status removed = remove_staged(entries); !removed) {
      call_.log(Level::warning,
                text("{}: the staged archive stays until finish: {}", record_.host, removed.error()));
    }
    return answer;
  }

  Status remove_staged(Journal<Entries>& entries) const {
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
  if (!request.settle.empty()) {
    TRY(settle(call, request));
    return RoleAnswer{};
  }
  if (request.record.move) return Landing(call, request).play();
  return request.record.staging ? receive_ahead(call, request) : RoleAnswer{};
}

}  // namespace rehome::landing
