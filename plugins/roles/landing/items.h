// The landing's items: the functions behind the hooks `landing.ID`. The landing role calls those hooks on a
// target, and the rollback role calls some of them. sdk/cpp/hooks/roles.h has their contracts.
#pragma once

#include "plugins/lib/role/landing_journal.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::landing {

// What an item's function gets: the fields of the hook's ItemRequest, with the seal taken from the SealCache
// if the request left it out. The references are valid until the function returns.
struct ItemInput {
  const Record& record;
  const Instance& instance;
  const DiskId& disk;
  const std::optional<Seal>& seal;
  bool ahead;
  const std::optional<Seal>& base;
  const Path& seed;
};

using ItemResult = Result<ItemAnswer>;

// Provides the hook of every landing item.
void provide_items(Provider& provider);

// The work of the items db and files, in directory.cpp. Both fail once the app may have run here, and with
// `ahead` both only stage.
//
// Stages the databases, compares them with the seal and runs SQLite's check. Returns what that check found.
Result<std::string> land_databases(Call& call, const ItemInput& request);
// Stages the other files, compares them with the seal, and durably renames the whole directory into place.
Status land_tree(Call& call, const ItemInput& request);

// Returns the place for whatever the move finds in its way on this box: `MOVE-found`.
Parking parking_for_obstacles(Call& call, const ItemInput& request);
// Returns the host's row in this box's registry, or a `wait` error if it has none.
Result<Row> row_of(Call& call, const HostName& host);

}  // namespace rehome::landing
