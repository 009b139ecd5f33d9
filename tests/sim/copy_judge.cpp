#include "tests/sim/copy_judge.h"

#include "sdk/internal/store/keys.h"
#include "tests/sim/app.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

void for_each_below(const Inode* folder, const std::function<void(const Inode&)>& visit) {
  if (folder == nullptr) return;
  for (const auto& [name, child] : folder->now.entries) {
    visit(*child);
    for_each_below(child, visit);
  }
}

}  // namespace

void CopyJudge::check_step() const {
  Judge& judge = world().judge;
  for (const Inode* inode : guarded_) {
    if (inode->names == 0) judge.violation("a file of the app's was deleted");
  }
  for (const auto& [name, version] : only_copy_) {
    if (world().store.objects[name].version != version) judge.violation("the evicted copy has lost {}", name);
  }
  if (judge.record().eviction && std::ranges::any_of(world().boxes, &Box::runs_app))
    judge.violation("the app runs while its record says that it is evicted");
}

void CopyJudge::see_record(const Record& before, const Record& record) {
  const auto lane_of = [](const Record& each) { return each.eviction ? each.eviction->lane.id : LaneId(); };
  if (lane_of(before) == lane_of(record)) return;
  only_copy_.clear();
  return record.eviction ? see_eviction(record) : see_return(record);
}

// The copy is read once, as it is now. From then on it is enough that none of its objects changes.
void CopyJudge::see_eviction(const Record& record) {
  const std::string lane = " " + keys::lane(host, record.eviction.value().lane.id);
  for (const auto& [name, object] : world().store.objects) {
    if (name.find(lane) != std::string::npos) only_copy_[name] = object.version;
  }
  inspect_stored_copy("the evicted copy");
  for_each_below(world().find(record.holder)->peek_data(),
                 [this](const Inode& each) { guarded_.erase(&each); });
}

void CopyJudge::see_return(const Record& record) {
  const Inode* dir = world().find(record.holder)->peek_data();
  for (const char* name : {"app.db", "newest"}) {
    const Inode* file = dir != nullptr ? dir->child(name) : nullptr;
    if (file == nullptr)
      return world().judge.violation("the eviction ends though {} lacks {}", record.holder, name);
    guard(*file);
  }
}

void CopyJudge::see_settled(const Box& box) {
  const Record& record = world().judge.record();
  if (world().sleep_config.replication && !record.move && !record.eviction &&
      record.holder.str() == box.name())
    inspect_stored_copy("the sleeping instance's standby copy");
}

}  // namespace rehome::sim
