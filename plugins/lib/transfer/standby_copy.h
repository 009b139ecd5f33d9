// A standby copy: what a box says of the rounds that it has sent with no move in view. Each box has one
// object for a host, so that one which was declared lost cannot overwrite its successor's.
#pragma once

#include "plugins/lib/transfer/carry.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

struct Placement {
  Incarnation incarnation;
  int64_t generation = 0;
  REHOME_FIELDS(incarnation, generation)
};

struct StandbyCopy {
  static constexpr int64_t format = 1;

  HostName host;
  BoxName box;
  // All that a relocation's seal says but for its move. Nothing once the copy is withdrawn: the object stays,
  // so that no swap can meet a missing key.
  std::optional<Seal> contents;
  Carry carry;
  // Of a withdrawn one: its holder has turned replication off, so no older copy is wanted either.
  std::optional<Placement> turned_off;
  std::optional<Duration> stretched_interval;  // As in StandbyPass.
  REHOME_FIELDS(host, box, contents, carry, turned_off, stretched_interval)
};

// One box's object, as it was last read or written.
class StandbySlot {
 public:
  static Result<StandbySlot> read(Context& context, const Key& key, const HostName& host, const BoxName& box);

  const StandbyCopy& copy() const { return copy_; }
  // By a swap. Once that has succeeded, no earlier write that was in doubt can land.
  Status write(Context& context, const Key& key, StandbyCopy copy);
  Status withdraw(Context& context, const Key& key,
                  const std::optional<Placement>& turned_off = std::nullopt) {
    return write(context, key, {.host = copy_.host, .box = copy_.box, .turned_off = turned_off});
  }

 private:
  StandbyCopy copy_;
  std::optional<StoredBytes> stored_;
};

// Of every box and incarnation, withdrawn or not.
Result<std::vector<StandbyCopy>> standby_copies(Context& context, const Key& key, const HostName& host);
// That of the highest generation, which has contents. With no incarnation, of the one that was copied last.
std::optional<StandbyCopy> newest_of(std::vector<StandbyCopy> copies, std::optional<Incarnation> incarnation);

// A standby lane's id tells the generation in which it was begun, so that a pruner can spare one in the
// making.
LaneId new_standby_lane(int64_t generation);
bool is_standby_lane_of(std::string_view lane, int64_t generation);

}  // namespace rehome
