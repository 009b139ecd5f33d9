#include "core/agent/identity.h"

#include <unistd.h>

#include <algorithm>

#include "core/moves/listening.h"
#include "sdk/model/fleet.h"
#include "sdk/model/keys.h"
#include "sdk/model/objects.h"
#include "sdk/support/boot.h"

namespace rehome {
namespace {

// Says whether there was any.
Result<bool> add_new_stores(Context& context, const Config& config, std::vector<std::string>& known) {
  const size_t before = known.size();
  for (const std::string& store : {config.box.store, config.box.data_store}) {
    if (store.empty() || std::find(known.begin(), known.end(), store) != known.end()) continue;
    TRY(context.call_if_wired(hooks::store_prepare, {store}));
    known.push_back(store);
  }
  return known.size() > before;
}

}  // namespace

Status prepare_new_stores(Context& context, const Config& config) {
  std::optional<DiskIdentity> identity =
      TRY(load_document<DiskIdentity>(Disk(config.box.data_dir).identity_file()));
  std::vector<std::string> known = identity ? identity->stores : std::vector<std::string>();
  TRY(add_new_stores(context, config, known));
  return {};
}

Status check_is_no_clone(Context& context, const Config& config, const DiskId& disk,
                         const std::function<void()>& on_answer) {
  const auto is_elsewhere = [&](const std::optional<FleetEntry>& entry) {
    return entry && entry->disk == disk && entry->boot != boot_id().value_or("") &&
           entry->is_fresh(context.now(), config.box.silent_after);
  };
  const ObjectAddress address = keys::fleet_entry(config.box.name);
  const Result<std::optional<StoredBytes>> answer = get_bytes(context, address);
  if (answer) on_answer();
  const std::optional<StoredBytes> seen = answer.value_or(std::nullopt);
  if (!seen || !is_elsewhere(read_fleet_entry(context, config.box.name).value_or(std::nullopt))) return {};
  context.log(Level::info,
              "this box was heard from in another boot just now; listening for a clone before it starts");
  if (!is_heard_within(context, config.box.name, seen->version, config.moves.heartbeat * 3 / 2)
           .value_or(false))
    return {};
  return failure(Code::forbidden,
                 "another machine runs box {} with a copy of this data_dir; give this one another name and "
                 "an empty data_dir",
                 config.box.name);
}

Result<DiskId> claim_disk(Context& context, const Config& config) {
  const Disk disk(config.box.data_dir);
  TRY(make_directories(disk.root(), passable_directory));
  const Path lock_file = disk.root() / "disk.lock";
  if (const auto found = TRY(inspect(lock_file)); found && found->st_uid != ::geteuid()) {
    return failure(Code::forbidden, "{} is kept by the user with id {}; run this as that user", disk.root(),
                   found->st_uid);
  }
  const FileLock lock = TRY(FileLock::take(lock_file));
  const std::optional<DiskIdentity> stored = TRY(load_document<DiskIdentity>(disk.identity_file()));
  DiskIdentity identity = stored.value_or(DiskIdentity{DiskId::random(), config.box.name});
  if (identity.box != config.box.name) {
    return failure(Code::forbidden,
                   "{} belongs to box {}, not {}; restore `box`, or give this box a data_dir of its own",
                   disk.root(), identity.box, config.box.name);
  }
  if (TRY(add_new_stores(context, config, identity.stores)))
    TRY(save_document(disk.identity_file(), identity));
  return identity.id;
}

}  // namespace rehome
