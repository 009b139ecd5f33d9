// Which databases in its directory an app uses, and whether the app on a target uses those that were moved.
#pragma once

#include "plugins/lib/runtime/observer.h"

namespace rehome::runtime {

// These two open files, so call them through `with_own_descriptors`.
//
// The databases that `members` have open, and those among `touched`. Each is `on_demand`.
Result<std::vector<UsedDatabase>> databases_in_use(const Instance& instance, const DataDirectory& directory,
                                                   const std::vector<Process>& members,
                                                   const std::set<Path>& touched);
// The same, with when the app opens each, as far as `usage` and the order of its descriptors tell.
Result<std::vector<UsedDatabase>> dated_databases(const Instance& instance, const DataDirectory& directory,
                                                  const std::vector<Process>& members,
                                                  const std::set<Path>& touched, const Usage& usage);

// What the app of a target makes of the databases that it used on the source.
struct DatabaseVerdict {
  std::vector<Path> ignored;  // The source's app had these open before it listened.
  std::vector<Path> awaited;  // It had these open when it was first healthy, which a client may have caused.
  std::vector<Path> instead;  // New ones that this app uses, while it uses none of the source's.
};

// `sees_writes` is false where only descriptors show what the app uses. A database that was made after
// `started` is a new one.
DatabaseVerdict judge_databases(const Instance& instance, const std::vector<UsedDatabase>& expected,
                                const std::vector<UsedDatabase>& in_use, bool sees_writes, Time started);

}  // namespace rehome::runtime
