// Lands the instance's directory, for two items: `db` stages and checks the databases, and `files` adds the
// rest and renames the whole into place. If either finds that the landed directory has changed, it parks that
// and starts over.
#include "plugins/lib/files/worker_threads.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/landing/items.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::landing {
namespace {

// A staged copy that differs from the seal is downloaded once more before the item fails.
constexpr int tries = 2;
// Each repair parks a whole copy, so repairs that have no effect must stop before they fill the disk.
constexpr int most_repairs = 3;

class DirectoryLanding {
 public:
  static Result<DirectoryLanding> open(Call& call, const ItemInput& request) {
    const Key key = TRY(load_box_key(call.box()));
    Journal<LandingEntries> journal =
        TRY(open_landing_journal(call, request.record.host, request.seal.value().move.str()));
    if (journal->opening)
      return failure(Code::forbidden, "the app may have run here, so its data is not compared");
    journal->at_source = request.record.move.value().source == call.box().name;
    if (journal->at_source && !journal.exists()) TRY(journal.save("begun"));
    Receiver receiver = TRY(Receiver::open(call, request.instance, request.seal->lane.id, hooks::landing));
    return DirectoryLanding(call, request, key, std::move(journal), std::move(receiver));
  }

  const std::string& warnings() const { return journal_->warnings; }

  Status land_databases() {
    if (request_.ahead) return in_background([this] { return check_databases_ahead(); });
    // Listing the store is too slow for a pause, and a seed needs no store. What is applied is compared with
    // the seal in either case.
    if (!is_live_ && seed_.empty()) TRY(check_staged_objects());
    if (TRY(is_landed(*journal_))) {
      if (TRY(are_sealed({landed_databases()}))) return {};
      TRY(park_landed());
    }
    TRY(stage_databases());
    return {};
  }

  Status land_tree() {
    if (request_.ahead) return in_background([this] { return stage_files_ahead(); });
    if (TRY(is_landed(*journal_))) {
      TRY(sync_place_of(dir_));
      if (TRY(is_sealed(dir_)))
        return std::exchange(journal_->repairs, 0) > 0 ? journal_.save("repaired") : Status();
      TRY(park_landed());
    }
    for (int attempt = 0; attempt < tries; ++attempt) {
      TRY(stage_databases());
      const std::vector<RoundSource> all = TRY(sources());
      const Status applied = receiver_.apply_files(all);
      if (!is_seed_at_fault(applied)) TRY(applied);
      const Result<Path> tree =
          applied.and_then([&] { return receiver_.assemble(request_.instance.app.user); });
      if (tree && TRY(is_sealed(*tree))) return place(*tree);
      if (!tree && (attempt + 1 == tries || tree.error().code == Code::cancelled))
        return Failure(tree.error());
      TRY(start_over());
    }
    return failure(Code::corrupt, "the staged files do not have the sealed digest");
  }

 private:
  DirectoryLanding(Call& call, const ItemInput& request, Key key, Journal<LandingEntries> journal,
                   Receiver receiver)
      : call_(call),
        request_(request),
        seal_(*request.seal),
        last_(seal_.rounds.back()),
        dir_(request.instance.dir),
        is_live_(request.record.move->mode == Mode::live),
        is_in_cut_(is_live_ && !request.ahead && request.record.state() != State::rolling_back),
        seed_(request.seed),
        key_(std::move(key)),
        journal_(std::move(journal)),
        receiver_(std::move(receiver)) {}

  // Lists the rounds that make up the directory. A rollback's return builds on the original seal's rounds,
  // which come from the source's own copy if there is one, and otherwise from the store.
  Result<std::vector<RoundSource>> sources() const {
    std::vector<RoundSource> all;
    if (const std::optional<Seal>& base = request_.base; base && seal_.rounds.front().base) {
      all = TRY(round_sources(key_, base->lane, base->rounds));
      if (!seed_.empty()) all = {{all.back().store, all.back().round, seed_, base->selection}};
    }
    for (RoundSource& source : TRY(round_sources(key_, seal_.lane, seal_.rounds)))
      all.push_back(std::move(source));
    if (!request_.base && !seed_.empty()) all = {{all.back().store, last_, seed_, seal_.selection}};
    all.back().last = is_in_cut_;
    // The last round of a live cut and a rollback may use up the disk reserve, because the app is down until
    // they are done.
    if (!is_in_cut_ && request_.record.state() != State::rolling_back)
      all.back().reserve = call_.box().reserve_bytes;
    return all;
  }

  // Returns whether an attempt from a seed failed. The store has the same data, so the next attempt uses
  // that.
  template <class T>
  bool is_seed_at_fault(const Result<T>& applied) const {
    return !seed_.empty() && !applied && applied.error().outcome == Outcome::fail;
  }

  Status start_over() {
    seed_.clear();
    return receiver_.reset();
  }

  Result<DatabaseFiles> apply_databases() {
    const std::vector<RoundSource> all = TRY(sources());
    return receiver_.apply_databases(all, is_live_ ? block_hash_cache(call_, seal_.move.str()) : Path());
  }

  Status check_databases_ahead() {
    const std::vector<DatabaseFile> databases = TRY(apply_databases()).databases;
    // SQLite's check uses one core, so the files are staged on another meanwhile. Their result is ignored
    // here, because the files item repeats the call and reports it.
    std::future<Status> files;
    if (journal_->sound.empty() && !databases.empty())
      files = std::async(std::launch::async, [this] { return stage_files_ahead(); });
    for (const DatabaseFile& staged : databases) TRY(verify({staged}));
    return {};
  }

  Status stage_files_ahead() {
    const std::vector<RoundSource> all = TRY(sources());
    TRY(receiver_.apply_files(all));
    // This only fills the hash cache. Without its databases, the tree cannot match the seal.
    TRY(is_sealed(TRY(receiver_.assemble_ahead(request_.instance.app.user))));
    return {};
  }

  // A round that was sent ahead may have read a database in the middle of a write.
  bool may_be_torn(const Path& database) const {
    const auto is_whole = [&](const Database& each) { return each.path == database && each.whole; };
    return request_.ahead && std::ranges::none_of(last_.databases, is_whole);
  }

  // Runs SQLite's check on the databases that were not checked before the cut. The digests prove that the
  // source has the same damage, so it is only reported, unless the app has `block_on_damage`.
  Status verify(std::vector<DatabaseFile> databases) {
    std::vector<Path>& checked = journal_->sound;
    std::erase_if(databases, [&](const DatabaseFile& each) {
      return std::ranges::find(checked, each.path) != checked.end();
    });
    if (databases.empty()) return {};
    const App& app = request_.instance.app;
    const int stubs_before = call_.stubbed_answers();
    const Verified found = TRY(call_.call(hooks::replica_verify, {databases, app.integrity, true}));
    for (const Damage& damage : found.damage) {
      // A later round will show whether the damage is real.
      if (may_be_torn(damage.path)) return {};
      if (app.block_on_damage && request_.record.state() != State::rolling_back) {
        return failure(Code::corrupt,
                       "{}: {}; repair it, or to move it as it is, set `block_on_damage: false` or leave it "
                       "out of the app's `databases`",
                       damage.path, damage.reason);
      }
    }
    journal_->warnings = with_findings(checked.empty() ? "" : journal_->warnings, found);
    if (!request_.ahead || call_.stubbed_answers() > stubs_before) return {};
    for (const DatabaseFile& database : databases) checked.push_back(database.path);
    return journal_.save("sound");
  }

  bool is_of_unsealed_round(std::string_view key) const {
    const std::vector<std::string_view> names = split(key, '/');
    const Result<RoundId> round = RoundId::parse(names.at(names.size() - 2));
    return round && std::ranges::find(seal_.rounds, *round, &Round::id) == seal_.rounds.end();
  }

  // Checks that the lane holds exactly the objects that the seal lists. Objects of a round that the seal does
  // not have are allowed, and never read: the sealer may have died during that round, or the store may have
  // carried out a write long after the sealer gave it up.
  Status check_staged_objects() {
    const std::string store = TRY(trusted_url(key_, seal_.lane.store));
    std::map<std::string, int64_t> sealed;
    for (const Segment& segment : seal_.objects()) sealed[segment.key] = segment.size;
    const Listing listing = TRY(list_lane(store));
    for (const ListedObject& object : listing.objects) {
      const auto listed = sealed.find(object.key);
      if (listed == sealed.end() && (seal_.copied_at || is_of_unsealed_round(object.key))) continue;
      if (listed == sealed.end())
        return failure(Code::corrupt, "the seal does not list the staged object {}", object.key);
      if (listed->second != object.size) {
        return failure(Code::corrupt, "the staged object {} does not have the sealed size", object.key);
      }
      sealed.erase(listed);
    }
    if (!sealed.empty())
      return failure(Code::corrupt, "the staged object {} is missing", sealed.begin()->first);
    return {};
  }

  // A store may be slow to list new objects, so this waits a little for the sealed ones.
  Result<Listing> list_lane(const std::string& store) const {
    const std::string prefix = keys::lane(seal_.host, seal_.lane.id);
    std::set<std::string> awaited;
    for (const Segment& segment : seal_.objects()) {
      if (segment.key.starts_with(prefix)) awaited.insert(segment.key);
    }
    Listing listing;
    TRY(await_visible(call_, [&]() -> Result<bool> {
      listing = TRY(call_.call(hooks::store_list, {store, prefix}));
      const auto is_awaited = [&](const ListedObject& object) { return awaited.contains(object.key); };
      return std::ranges::count_if(listing.objects, is_awaited) == std::ssize(awaited);
    }));
    return listing;
  }

  std::vector<DatabaseFile> landed_databases() const { return databases_in(dir_, database_paths(last_)); }

  // Returns whether the databases match the seal, and runs SQLite's check on them if they do.
  Result<bool> are_sealed(const DatabaseFiles& found) {
    const std::vector<DatabaseFile>& databases = found.databases;
    const std::string stamp = stamp_of(databases);
    if (stamp.empty()) return false;
    if (stamp == journal_->verified) return true;
    const int stubs_before = call_.stubbed_answers();
    begin_activity(call_, seal_.host, "checking databases", last_.database_bytes());
    if (!(found.digests.empty() ? TRY(have_digests_of(call_, seal_.host, last_, databases))
                                : are_digests_of(last_, found)))
      return false;
    TRY(verify(databases));
    journal_->verified = call_.stubbed_answers() == stubs_before ? stamp : "";
    TRY(journal_.save("verified"));
    return true;
  }

  Status stage_databases() {
    for (int attempt = 0; attempt < tries; ++attempt) {
      const Result<DatabaseFiles> staged = apply_databases();
      if (!is_seed_at_fault(staged) && TRY(are_sealed(TRY(staged)))) return {};
      TRY(start_over());
    }
    return failure(Code::corrupt, "the staged databases do not have the sealed digests");
  }

  Result<bool> is_sealed(const Path& tree) {
    begin_activity(call_, seal_.host, "checking files", last_.file_bytes());
    const Path cache = is_small_sleeper(seal_) ? Path() : file_hash_cache(call_, seal_.move.str());
    return has_files_of(call_, seal_.host, last_, tree, seal_.selection, cache, is_in_cut_);
  }

  // Parks a landed directory that has changed, so that it can be landed again.
  Status park_landed() {
    if (++journal_->repairs > most_repairs) {
      return failure(Code::conflict,
                     "{} keeps changing after it has landed; stop what writes there, and rename it aside",
                     dir_);
    }
    call_.log(Level::warning,
              text("{}: the landed directory has changed, so it is landed again", seal_.host));
    TRY(receiver_.reset());
    return parking_for_obstacles(call_, request_).park(dir_);
  }

  // Renames the verified tree into place. Its identity is saved first, so that a pass after a crash
  // recognises it.
  Status place(const Path& tree) {
    journal_->dir = dir_;
    journal_->source_dir = seal_.dir;
    journal_->used_databases = seal_.used_databases;
    journal_->build = seal_.build;
    journal_->asleep_since = seal_.asleep_since;
    journal_->identity = TRY(identity_of(tree));
    TRY(journal_.save("placing"));
    const std::string stamp_before = stamp_of(databases_in(tree, database_paths(last_)), false);
    TRY(put_in_place(call_, tree, dir_));
    TRY(call_.fault_point("landing.placed"));
    TRY(is_in_cut_ ? receiver_.release_databases() : receiver_.reset());
    // Linking and unlinking changed the databases' ctime, so the stamp is renewed. But if anything else has
    // changed, somebody has written there since the rename, and the next pass must verify them again.
    if (!journal_->verified.empty()) journal_->verified = stamp_of(landed_databases());
    if (stamp_of(landed_databases(), false) != stamp_before) journal_->verified.clear();
    return journal_.save("placed");
  }

  Call& call_;
  const ItemInput& request_;
  const Seal& seal_;
  const Round& last_;
  const Path& dir_;
  bool is_live_;
  bool is_in_cut_;  // This is the last round of a live move, and the app is down.
  Path seed_;       // Cleared once an attempt has failed.
  Key key_;
  Journal<LandingEntries> journal_;
  Receiver receiver_;
};

}  // namespace

Result<std::string> land_databases(Call& call, const ItemInput& request) {
  DirectoryLanding directory = TRY(DirectoryLanding::open(call, request));
  TRY(directory.land_databases());
  return directory.warnings();
}

Status land_tree(Call& call, const ItemInput& request) {
  return TRY(DirectoryLanding::open(call, request)).land_tree();
}

}  // namespace rehome::landing
