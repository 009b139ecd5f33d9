// The part of the judge that watches over the copies of the app's data: the files on the disks, and the copy
// in the store that an eviction leaves in their place.
#pragma once

#include <map>
#include <set>

#include "tests/sim/box.h"

namespace rehome::sim {

class CopyJudge {
 public:
  // From now on, it must keep a name on its disk, unless the instance is evicted.
  void guard(const Inode& inode) { guarded_.insert(&inode); }
  void check_step() const;
  void see_record(const Record& before, const Record& record);
  // The box has noted that the standby copy of its sleeping instance is up to date.
  static void see_settled(const Box& box);

 private:
  void see_eviction(const Record& record);
  void see_return(const Record& record);

  std::set<const Inode*> guarded_;
  // While the record cites an evicted copy: the version of each of its objects, by their names in Store.
  std::map<std::string, std::string> only_copy_;
};

}  // namespace rehome::sim
