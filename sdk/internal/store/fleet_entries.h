// Reads another box's fleet entry, and decides whether the data store that a box names can be trusted and
// reached. The agent, the roles and `rehome check` use it.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// Returns nullopt for a box that never joined, or was forgotten.
Result<std::optional<FleetEntry>> read_fleet_entry(Context& context, const BoxName& box);

// Returns the URL with the proof that lets other boxes trust it.
DataStore sign_data_store(const Key& key, const std::string& url);
// Returns the URL, or fails with Code::corrupt if its proof is wrong. This keeps somebody who can write to
// the control store from redirecting a move's data.
Result<std::string> trusted_url(const Key& key, const DataStore& store);

// Tests a store by writing, reading, listing and removing a scratch object. An empty `store` is the control
// store. It also removes the objects that interrupted tests of the same `series` have left, so the tests of
// one series must not overlap.
Status try_plain_calls(Context& context, const std::string& store, std::string_view series);
// Makes that test on the data store of box `owner`, before `move` comes to depend on it. Waits if `box`
// cannot use that store.
Status check_reach(Context& context, const BoxInfo& box, const MoveId& move, const DataStore& store,
                   const BoxName& owner);

}  // namespace rehome
