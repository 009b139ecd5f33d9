// The manifest: the items that a move checks, and what is known about each. The gates, the status view and
// the roles all read this table.
//
// Code that treats some items specially asks a column of the table instead of listing ids. Items that a
// deployment declares in YAML are not in it; they are checked after the landing's.
//
// A new landing item needs a row here, a hook in sdk/cpp/hooks/roles.h, and a function in
// plugins/roles/landing/items.cpp. Each goes into a list near the end of its file.
#pragma once

#include <array>
#include <string_view>

namespace rehome {

// What part of an instance an item is about.
enum class ItemSubject {
  placement,  // The right to run the instance on a box.
  data,       // The databases and the files.
  launch,     // The variables and the config that the app is started with.
  schedule,   // Timers and the standby setting, which are kept in the registry.
  program,    // The build that runs.
};

// One row of the table. docs/moves.md says when each item is ok.
struct ItemInfo {
  const char* id;  // Stored in reports and seals, and shown to operators.
  ItemSubject subject;
  // The items that must pass before this one can be checked. Each must come earlier in `landing_items`.
  // Every landing item also waits for `row`. Unused places are null.
  std::array<const ItemInfo*, 3> needs{};
  // A live move checks it after the commit, to keep it out of the pause. So a live seal does not have it.
  bool deferred_when_live = false;
};

namespace items {

inline constexpr ItemInfo tombstone{"tombstone", ItemSubject::placement};
inline constexpr ItemInfo db_tail{"db-tail", ItemSubject::data};
inline constexpr ItemInfo archive{"archive", ItemSubject::data};
inline constexpr ItemInfo carry{"carry", ItemSubject::launch};
inline constexpr ItemInfo audit{.id = "audit", .subject = ItemSubject::data, .deferred_when_live = true};

inline constexpr ItemInfo row{"row", ItemSubject::placement};
inline constexpr ItemInfo warm_cache{"warm-cache", ItemSubject::placement};
inline constexpr ItemInfo key_adoption{"key-adoption", ItemSubject::placement};
inline constexpr ItemInfo lease{"lease", ItemSubject::placement};
inline constexpr ItemInfo db{"db", ItemSubject::data, {&warm_cache}};
inline constexpr ItemInfo files{"files", ItemSubject::data, {&warm_cache, &db}};
inline constexpr ItemInfo config{"config", ItemSubject::launch};
inline constexpr ItemInfo env{"env", ItemSubject::launch, {&key_adoption, &files, &config}};
inline constexpr ItemInfo env_pin{"env-pin", ItemSubject::launch, {&key_adoption, &files, &config}};
inline constexpr ItemInfo timers{"timers", ItemSubject::schedule};
inline constexpr ItemInfo next_due{"next-due", ItemSubject::schedule};
inline constexpr ItemInfo replication{"replication", ItemSubject::schedule};
inline constexpr ItemInfo release{"release", ItemSubject::program, {&files}};

}  // namespace items

// Each role's items, in the order in which it checks them. The hook of a landing item is `landing.ID`.
inline constexpr std::array sealer_items{&items::tombstone, &items::db_tail, &items::archive, &items::carry,
                                         &items::audit};
inline constexpr std::array landing_items{
    &items::row,      &items::warm_cache,  &items::key_adoption, &items::lease,   &items::db,
    &items::files,    &items::config,      &items::env,          &items::env_pin, &items::timers,
    &items::next_due, &items::replication, &items::release};

// Returns null for an id that is not in the table, such as that of an item from YAML.
constexpr const ItemInfo* find_item(std::string_view id) {
  for (const ItemInfo* item : sealer_items) {
    if (item->id == id) return item;
  }
  for (const ItemInfo* item : landing_items) {
    if (item->id == id) return item;
  }
  return nullptr;
}

}  // namespace rehome
