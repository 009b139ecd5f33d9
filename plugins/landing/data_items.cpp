// The items that land the directory. `db` stages and checks the databases, and `files` adds the rest and
// renames the whole into place. Whichever finds the landed directory changed parks it and starts over.
#include "plugins/common/handover.h"
#include "plugins/common/receiver.h"
#include "plugins/common/sealed_data.h"
#include "plugins/landing/items.h"
#include "sdk/model/fleet.h"
#include "sdk/model/keys.h"

namespace rehome::landing {
namespace {

// A staged copy that differs is made once more from the store before the seal is blamed.
constexpr int tries = 2;
// Each repair parks a whole copy, so one that does not take must not fill the disk.
constexpr int most_repairs = 3;

class Directory {
 public:
  static Result<Directory> open(Call& call, const ItemRequest& request) {
    const Key key = TRY(load_box_key(call.box()));
    Journal<Entries> journal = TRY(open_journal(call, request.record.host, request.seal.value().move.str()));
    if (journal->opening)
      return failure(Code::forbidden, "the app may have run here, so its data is not compared");
    Receiver receiver = TRY(Receiver::open(call, key, request.instance, request.seal->lane, hooks::landing));
    std::string store = TRY(trusted_url(key, request.seal->lane.store));
    return Directory(call, request, std::move(store), std::move(journal), std::move(receiver));
  }

  const std::string& warnings() const { return journal_->warnings; }

  Status land_databases() {
    TRY(check_staged_objects());
    if (TRY(is_landed(journal_))) {
      if (TRY(are_sealed(landed_databases()))) return {};
      TRY(park_landed());
    }
    TRY(stage_databases());
    return {};
  }

  Status land_tree() {
    if (TRY(is_landed(journal_))) {
      if (TRY(is_sealed(dir_)))
        return std::exchange(journal_->repairs, 0) > 0 ? journal_.save("repaired") : Status();
      TRY(park_landed());
    }
    for (int attempt = 0; attempt < tries; ++attempt) {
      TRY(stage_databases());
      TRY(receiver_.apply_files(seal_.rounds));
      const Result<Path> tree = receiver_.assemble(request_.instance.app.user);
      if (tree && TRY(is_sealed(*tree))) return put_in_place(*tree);
      if (!tree && (attempt + 1 == tries || tree.error().code == Code::cancelled))
        return Failure(tree.error());
      TRY(receiver_.reset());
    }
    return failure(Code::corrupt, "the staged files do not have the sealed digest");
  }

 private:
  Directory(Call& call, const ItemRequest& request, std::string store, Journal<Entries> journal,
            Receiver receiver)
      : call_(call),
        request_(request),
        seal_(*request.seal),
        last_(seal_.rounds.back()),
        dir_(request.instance.dir),
        store_(std::move(store)),
        journal_(std::move(journal)),
        receiver_(std::move(receiver)) {}

  Status check_staged_objects() {
    std::map<std::string, int64_t> sealed;
    for (const Segment& segment : seal_.objects()) sealed[segment.key] = segment.size;
    const Listing listing =
        TRY(call_.call(hooks::store_list, {store_, keys::lane(seal_.host, seal_.lane.id)}));
    for (const ListedObject& object : listing.objects) {
      const auto listed = sealed.find(object.key);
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

  std::vector<DatabaseFile> landed_databases() const { return databases_in(dir_, database_paths(last_)); }

  // False for databases that differ from the seal. Ones that are as sealed and unsound fail.
  Result<bool> are_sealed(const std::vector<DatabaseFile>& databases) {
    const std::string stamp = stamp_of(databases);
    if (stamp.empty()) return false;
    if (stamp == journal_->verified) return true;
    const int stubs_before = call_.stubbed_answers();
    begin_activity(call_, seal_.host, "checking databases", last_.database_bytes());
    if (!TRY(have_digests_of(call_, seal_.host, last_, databases))) return false;
    std::vector<std::string> warnings;
    for (const Note& note :
         TRY(call_.call(hooks::replica_verify, {databases, request_.instance.app.integrity})).warnings) {
      warnings.push_back(text("{}: {}", note.path, note.reason));
    }
    journal_->warnings = join(warnings, "; ");
    journal_->verified = call_.stubbed_answers() == stubs_before ? stamp : "";
    TRY(journal_.save("verified"));
    return true;
  }

  Status stage_databases() {
    for (int attempt = 0; attempt < tries; ++attempt) {
      if (TRY(are_sealed(TRY(receiver_.apply_databases(seal_.rounds)).databases))) return {};
      TRY(receiver_.reset());
    }
    return failure(Code::corrupt, "the staged databases do not have the sealed digests");
  }

  Result<bool> is_sealed(const Path& tree) {
    begin_activity(call_, seal_.host, "checking files", last_.file_bytes());
    return has_files_of(call_, seal_.host, last_, tree, seal_.selection, hash_cache(call_, seal_.move.str()));
  }

  Status park_landed() {
    if (++journal_->repairs > most_repairs) {
      return failure(Code::conflict,
                     "{} keeps changing after it has landed; stop what writes there, and rename it aside",
                     dir_);
    }
    call_.log(Level::warning,
              text("{}: the landed directory has changed, so it is landed again", seal_.host));
    TRY(receiver_.reset());
    return parking_for(call_, request_).park(dir_);
  }

  Status put_in_place(const Path& tree) {
    journal_->dir = dir_;
    journal_->identity = TRY(identity_of(tree));
    TRY(journal_.save("placing"));
    TRY(rename_durably(tree, dir_));
    TRY(call_.fault_point("landing.placed"));
    TRY(receiver_.reset());
    // Linking and unlinking changed the files' times. Until now nobody else could reach their bytes.
    if (!journal_->verified.empty()) journal_->verified = stamp_of(landed_databases());
    return journal_.save("placed");
  }

  Call& call_;
  const ItemRequest& request_;
  const Seal& seal_;
  const Round& last_;
  const Path& dir_;
  std::string store_;
  Journal<Entries> journal_;
  Receiver receiver_;
};

}  // namespace

ItemResult db(Call& call, const ItemRequest& request) {
  Directory directory = TRY(Directory::open(call, request));
  TRY(directory.land_databases());
  return ItemAnswer{directory.warnings()};
}

ItemResult files(Call& call, const ItemRequest& request) {
  TRY(TRY(Directory::open(call, request)).land_tree());
  TRY(land_env_file(call, request));
  return {};
}

}  // namespace rehome::landing
