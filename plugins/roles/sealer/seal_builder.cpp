#include "plugins/roles/sealer/seal_builder.h"

#include "plugins/lib/files/worker_threads.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/role/source_notes.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/sealer/round_pacer.h"
#include "plugins/roles/sealer/sealer.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease.h"

namespace rehome::sealer {
namespace {

// A write that comes after the last walk of the directory is found only by the audit, after open. So the walk
// should not be much older than this when the seal is made.
constexpr Duration oldest_walk = 50ms;

Failure changed_while_sent() {
  return waiting(Code::conflict, "the stopped data changed while it was sent, so it is sent again");
}

// Combines the results of two checks that make up one item.
Item worse_of(const Item& one, const Item& other) {
  const std::vector<Item> both{one, other};
  if (const Item* unmet = first_unmet(both)) return *unmet;
  return one.status == ItemStatus::stubbed ? one : other;
}

}  // namespace

SealBuilder::SealBuilder(Call& call, const Key& key, const RoleRequest& request, Sender& sender)
    : call_(call),
      key_(key),
      record_(request.record),
      move_(record_.move.value()),
      instance_(request.instance),
      sender_(sender),
      seal_{record_.account,  record_.app,  record_.host, record_.incarnation, move_.id, move_.generation,
            call_.box().name, move_.target, move_.id,     move_.lane} {
  seal_.selection = instance_.app.selection;
  seal_.dir = instance_.dir;
  seal_.app_replication = instance_.app.replication;
}

Result<Seal> SealBuilder::forecast() {
  survey_ = TRY(in_background([&] {
    return call_.call(hooks::archive_survey, {instance_.dir, seal_.selection});
  }));
  file_budget_ = budget_of_round(sender_.rounds().size(), TRY(database_bytes()), survey_.bytes);
  const bool sleeps_and_is_small = survey_.bytes <= small_sleeper_bytes && is_asleep(call_, record_);
  TRY(sender_.begin(instance_, survey_,
                    {.live = true, .file_budget = file_budget_, .asleep = sleeps_and_is_small}));
  TRY(sender_.send_databases(call_));
  TRY(sender_.send_files(call_));
  // The agent's supervision of the running app renders the settings too, under this lock.
  const FileLock lock = TRY(Disk(call_.box().data_dir).lock_host(record_.host));
  TRY(send_carry(call_));
  TRY(describe_launch(call_));
  TRY(sender_.commit(sender_.request_met()));
  return seal_;
}

Result<int64_t> SealBuilder::database_bytes() const {
  int64_t sum = 0;
  for (const Path& path : survey_.databases) {
    if (const std::optional<struct stat> found = TRY(inspect(instance_.dir / path))) sum += found->st_size;
  }
  return sum;
}

Seal SealBuilder::run() {
  if (move_.mode == Mode::live) {
    run_live();
  } else {
    run_offline();
  }
  return std::move(seal_);
}

Item SealBuilder::check(Call& call, const ItemInfo& item, const Step& step) const {
  return check_item(call, record_.host, item.id, [&]() -> Result<std::string> {
    TRY(step(call));
    return "";
  });
}

std::future<Item> SealBuilder::check_async(const ItemInfo& item, Step step) const {
  return std::async(std::launch::async,
                    [this, &item, work = std::move(step)] { return check(*call_.branch(), item, work); });
}

void SealBuilder::run_offline() {
  const auto then = [&](const ItemInfo& item, const Step& step) {
    if (first_unmet(seal_.items) == nullptr) seal_.items.push_back(check(call_, item, step));
  };
  then(items::tombstone, [&](Call& call) { return set_tombstone(call); });
  then(items::db_tail,
       [&](Call& call) { return begin_round(call).and_then([&] { return sender_.send_databases(call); }); });
  then(items::archive, [&](Call& call) { return sender_.send_files(call); });
  then(items::carry,
       [&](Call& call) { return send_carry(call).and_then([&] { return describe_launch(call); }); });
  then(items::audit, [&](Call& call) { return audit(call); });
  seal_.rounds = sender_.rounds();
}

// This runs in the pause. The round is never committed, so an attempt that is interrupted is repeated on the
// same base.
void SealBuilder::run_live() {
  const Stopwatch since_begun;
  static_cast<void>(call_.call_if_wired(hooks::read_ahead, {std::vector{keys::settings(record_.host)}}));
  std::future<Item> tombstone =
      check_async(items::tombstone, [&](Call& call) { return set_tombstone(call); });
  // The last round's list of databases usually saves a survey. But a hot journal may be rolled back only
  // where a survey has just found its database, so that this never happens behind a symlink.
  const bool must_survey =
      sender_.rounds().empty() || any_has_journal(instance_.dir, database_paths(sender_.rounds().back()));
  std::vector<Item>& items = seal_.items = send_last_round(must_survey);
  if (!must_survey && !sender_.has_confirmed_databases()) {
    const Result<Survey> found = call_.call(hooks::archive_survey, {instance_.dir, seal_.selection});
    if (!found || found->databases != survey_.databases) items = send_last_round(true);
  }
  if (first_unmet(items) == nullptr) {
    const Item stop =
        check(call_, items::audit, [&](Call& call) { return confirm_last_round(call, since_begun); });
    if (!stop.passes()) items.push_back(stop);
  }
  items.insert(items.begin(), tombstone.get());
  seal_.rounds = sender_.rounds();
  seal_.rounds.push_back(sender_.round());
}

// Returns the items db-tail, archive and carry.
std::vector<Item> SealBuilder::send_last_round(bool is_surveyed) {
  const Item begun =
      check(call_, items::db_tail, [&](Call& call) { return begin_last_round(call, is_surveyed); });
  if (!begun.passes()) return {begun};
  std::future<Item> databases =
      check_async(items::db_tail, [&](Call& call) { return sender_.send_databases(call); });
  std::future<Item> files = check_async(items::archive, [&](Call& call) { return sender_.send_files(call); });
  std::future<Item> carry = check_async(items::carry, [&](Call& call) { return send_carry(call); });
  const Item launch = check(call_, items::carry, [&](Call& call) { return describe_launch(call); });
  return {worse_of(begun, databases.get()), files.get(), worse_of(carry.get(), launch)};
}

// The gate before `sealing` relied on reports. These two check the real state of this box.
Status SealBuilder::require_held(Call& call) const {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {record_.host})).row;
  if (row && row->hold == move_.id.str() && TRY(call.call(hooks::runtime_status, {instance_})).fenced)
    return {};
  return waiting(Code::conflict, "the instance is not held and fenced for this move");
}

Status SealBuilder::require_stopped_here(Call& call) const {
  TRY(require_held(call));
  const bool is_surveyed = !survey_.databases.empty();
  const std::vector<Path> databases =
      is_surveyed ? survey_.databases : TRY(source_notes(call, record_)).databases;
  return require_stop(TRY(stop_evidence(call, instance_, databases)));
}

Status SealBuilder::set_tombstone(Call& call) const {
  SeenLease& seen = memory_of(call, record_).lease;
  return LeaseSlot(call, call.box(), record_.host, &seen).set_tombstone(move_.id);
}

Status SealBuilder::begin_round(Call& call) {
  TRY(require_stopped_here(call));
  TRY(check_is_fit_to_move(instance_, call.box().name, record_.incarnation, move_.generation));
  survey_ = TRY(survey_stopped(call, instance_.dir, seal_.selection));
  TRY(sync_stopped(instance_.dir));
  return sender_.begin(instance_, survey_, {.stopped = true});
}

// Only a first attempt has a reserved round. It directly follows the source role's proof of the stop, so it
// need not repeat that.
Status SealBuilder::begin_last_round(Call& call, bool is_surveyed) {
  TRY(sender_.is_reserved() ? require_held(call) : require_stopped_here(call));
  TRY(check_is_fit_to_move(instance_, call.box().name, record_.incarnation, move_.generation));
  if (is_surveyed) {
    survey_ = TRY(survey_stopped(call, instance_.dir, seal_.selection));
  } else {
    const Round& base = sender_.rounds().back();
    survey_ = {.databases = database_paths(base), .bytes = base.bytes};
    TRY(call.call(hooks::replica_checkpoint, {databases_in(instance_.dir, survey_.databases)}));
  }
  return sender_.begin(instance_, survey_, {.stopped = true, .live = true, .last = true});
}

// Proves the stop, and then walks the directory again. In this order, a stray process that has written is
// either still there, or has left its change for the walk to find.
Status SealBuilder::confirm_last_round(Call& call, const Stopwatch& since_begun) const {
  TRY(require_stopped_here(call));
  const std::optional<Duration> walk = sender_.only_walk();
  // Another walk helps only if the first one ended longer ago than a walk takes.
  if (!walk || since_begun.elapsed() < 2 * *walk + oldest_walk) return {};
  return TRY(sender_.are_files_as_sent(call)) ? Status() : changed_while_sent();
}

Status SealBuilder::send_carry(Call& call) {
  const Carry carry =
      TRY(gather_carry(call, key_, instance_, moment_of(record_, instance_, call.box().name), seal_));
  return sender_.send_carry(call, key_, carry, seal_);
}

// Describes the app's next start on this box, with every setting made up to now.
Status SealBuilder::describe_launch(Call& call) {
  TRY(make_room_for(instance_));
  TRY(call.call_if_wired(hooks::settings_render, {record_.host, record_.incarnation, instance_.config_file}));
  TRY(describe_environment(call, key_, instance_, seal_));
  seal_.used_databases = TRY(source_notes(call, record_)).used_databases;
  return describe_carried_build(call, {record_, instance_}, seal_);
}

// Reads all data a second time, using no hash that was cached for the rounds, and commits the round if it
// matches.
Status SealBuilder::audit(Call& call) {
  const Round round = sender_.round();
  begin_activity(call, record_.host, "auditing", survey_.bytes);
  const Path cache = audit_cache(call.box(), move_);
  TRY(remove_durably(cache));
  const std::vector<DatabaseFile> databases = databases_in(instance_.dir, survey_.databases);
  audited_stamp_ = stamp_of(databases);
  if (!TRY(have_digests_of(call, record_.host, round, databases)) ||
      !TRY(has_files_of(call, record_.host, round, instance_.dir, seal_.selection, cache))) {
    return changed_while_sent();
  }
  TRY(require_stopped_here(call));
  return sender_.commit(sender_.request_met());
}

}  // namespace rehome::sealer
