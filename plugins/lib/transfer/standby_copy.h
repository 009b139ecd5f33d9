// The store object that describes a standby copy: the rounds that a holder sends while no move is in flight.
// The standby plugin writes it, and relocations, exports and pruning read it.
//
// Each box has its own object for a host, so a box that was declared lost cannot overwrite its successor's.
#pragma once

#include "plugins/lib/transfer/carry.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// One stay of an instance on a box.
struct Placement {
  Incarnation incarnation;
  int64_t generation = 0;
  REHOME_FIELDS(incarnation, generation)
};

struct StandbyCopy {
  static constexpr int64_t format = 1;

  HostName host;
  BoxName box;
  // All of a relocation's seal but the fields about its move. Empty once the copy is withdrawn. The object
  // itself is kept, so that no compare-and-swap can meet a missing key.
  std::optional<Seal> contents;
  Carry carry;
  // Set in a withdrawn copy if the holder has turned replication off, so that older copies are unwanted too.
  std::optional<Placement> turned_off;
  std::optional<Duration> stretched_interval;  // As in StandbyPass.
  REHOME_FIELDS(host, box, contents, carry, turned_off, stretched_interval)
};

// Returns the seal of a copy that this box makes outside a move, with only the fields that say whose it is.
Seal begin_copy_seal(const Call& call, const PlacedInstance& placed, const Lane& lane);
// Gathers the carry, and describes it, the launch environment and the build in `seal`. If the app runs, call
// it after the last round, so that the build is at least as new as any that has opened the data.
Result<Carry> describe_all_but_data(Call& call, const Key& key, const Instance& instance, Seal& seal);

// One box's object for one host, with the version at which it was last read or written. Not thread-safe.
class StandbySlot {
 public:
  // An absent object reads as a withdrawn copy. Fails if the object is not authentic, or is another host's or
  // box's.
  static Result<StandbySlot> read(Context& context, const Key& key, const HostName& host, const BoxName& box);

  const StandbyCopy& copy() const { return copy_; }
  // Replaces the object by compare-and-swap. Once that has succeeded, no earlier write with an unknown
  // outcome can still take effect. After an error, read the slot again.
  Status write(Context& context, const Key& key, StandbyCopy copy);
  // Writes a copy without contents. The rounds' objects stay in the store.
  Status withdraw(Context& context, const Key& key,
                  const std::optional<Placement>& turned_off = std::nullopt) {
    return write(context, key, {.host = copy_.host, .box = copy_.box, .turned_off = turned_off});
  }

 private:
  StandbyCopy copy_;
  std::optional<StoredBytes> stored_;
};

// Returns the host's copies from every box and incarnation, including withdrawn ones.
Result<std::vector<StandbyCopy>> standby_copies(Context& context, const Key& key, const HostName& host);
// Returns the usable copy of `incarnation` with the highest generation. Without an incarnation, it takes that
// of the most recent copy.
std::optional<StandbyCopy> newest_of(std::vector<StandbyCopy> copies, std::optional<Incarnation> incarnation);

// A standby lane's id contains the generation in which the lane was begun, so that the pruner can spare a
// lane whose copy is not published yet.
LaneId new_standby_lane(int64_t generation);
bool is_standby_lane_of(std::string_view lane, int64_t generation);

}  // namespace rehome
