// The handlers of the eviction hooks, whose contracts are in sdk/cpp/hooks/eviction.h. storing.cpp makes and
// verifies the copy, clearing.cpp deletes the local data and unused copies, and restoring.cpp brings the data
// back.
#pragma once

#include "plugins/lib/transfer/evicted_copy.h"
#include "sdk/cpp/hooks/eviction.h"
#include "sdk/internal/box/disk.h"

namespace rehome::evicting {

Status check_directory(Call& call, const EvictionCheck& request);
Result<VerifiedCopy> store_and_verify(Call& call, const PlacedInstance& placed);
Status describe_again(Call& call, const EvictedInstance& evicted);

Status vacate_directory(Call& call, const EvictedInstance& evicted);
Status clear_vacated(Call& call, const EvictedInstance& evicted);
Status drop_unused(Call& call, const PlacedInstance& placed);

Status restore_directory(Call& call, const EvictedInstance& evicted);

// Returns the folder in which a lane is unpacked. A rename reaches the instance's directory from there.
inline Path scratch_of(const Call& call, const Instance& instance, std::string_view lane) {
  return Disk(call.box().data_dir).work_dir_for(instance.dir) / "staging" / lane;
}

// Returns where the directory is between eviction.vacate and eviction.clear. That is among the parked data,
// where an operator looks for it if it has to stay.
inline Path vacated_place(const Call& call, const EvictedInstance& evicted) {
  const Instance& instance = evicted.instance;
  return Disk(call.box().data_dir).work_dir_for(instance.dir) / "parked" / instance.host.str() /
         evicted.eviction.lane.id.str() / "data";
}

}  // namespace rehome::evicting
