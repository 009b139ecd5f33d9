// The landing's items. Each is a hook of its own, whose contract is in the catalogue.
#pragma once

#include "plugins/lib/role/landing_journal.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/parking.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {

using ItemResult = Result<ItemAnswer>;

// placement_items.cpp
ItemResult row(Call& call, const ItemRequest& request);
ItemResult warm_cache(Call& call, const ItemRequest& request);
ItemResult lease(Call& call, const ItemRequest& request);
Status require_free_port(const Instance& instance);
Status require_not_live(const LeaseSlot& slot, const Lease& found);

// data_items.cpp
ItemResult db(Call& call, const ItemRequest& request);
ItemResult files(Call& call, const ItemRequest& request);

// launch_items.cpp
ItemResult key_adoption(Call& call, const ItemRequest& request);
ItemResult config(Call& call, const ItemRequest& request);
ItemResult env(Call& call, const ItemRequest& request);
ItemResult env_pin(Call& call, const ItemRequest& request);
// The env file's share of `files`.
Status land_env_file(Call& call, const ItemRequest& request);
// `source` has the keyed hashes of the source's variables, of which those in `exempt` may differ.
Status require_same_variables(const Key& key, const std::map<std::string, Digest>& source,
                              const std::vector<std::string>& exempt, const LaunchEnvironment& here);

// release_item.cpp
// An ok release item whose detail begins so has let another build pass.
constexpr std::string_view upgrade_mark = "upgraded ";
ItemResult release(Call& call, const ItemRequest& request);
// For a sentence.
std::string named_build(const std::string& build);

// registry_items.cpp
ItemResult timers(Call& call, const ItemRequest& request);
ItemResult next_due(Call& call, const ItemRequest& request);
ItemResult replication(Call& call, const ItemRequest& request);

// For what a move finds in its way.
Parking parking_for_obstacles(Call& call, const ItemRequest& request);
// Fails if the directory has another path here than `source_dir`, and the app would still be told the old
// one.
Status require_no_old_path(const Instance& instance, const Variables& variables, const Path& source_dir);
// Calls the hook if it is wired. It may have mended such a path, so that is checked afterwards.
Status call_before_start(Call& call, const Record& record, const Instance& instance, const Path& source_dir);

Result<Row> row_of(Call& call, const HostName& host);

}  // namespace rehome::landing
