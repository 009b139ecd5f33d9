// Checks the landing's items in order, each through its hook, and then the items from YAML. An item whose
// prerequisite has not passed is not called, and waits for it.
//
// These functions are for the landing role. They need a record with a move, and the host's MoveMemory lock.
// They do not fail: every error becomes the status of an item.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::landing {

struct Checked {
  std::vector<Item> items;
  std::optional<Seal> seal;  // Authenticated. Empty if the row did not pass, or the seal could not be read.
  std::string upgrade;       // As in ItemAnswer.
};

// Makes the role's answer. Its phase is `passing` if all items pass, Phase::failed if one has failed, and
// otherwise `busy`.
RoleAnswer answer_from(std::vector<Item> items, Phase passing, Phase busy);

// Checks only the row, which needs no seal. Every check of the items begins with this.
Item check_row(Call& call, const RoleRequest& request);
// Checks the row, reads the seal that the record cites, and checks every other item against it.
Checked check_all_items(Call& call, const RoleRequest& request);
// Checks the items against a forecast of the seal, while the source still serves. `row` must have passed in
// this same pass.
std::vector<Item> check_ahead(Call& call, const RoleRequest& request, const Item& row, Seal forecast);

}  // namespace rehome::landing
