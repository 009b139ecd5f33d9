// The rounds that were sent ahead, for a target that has no seal yet.
#pragma once

#include "sdk/cpp/types/seal.h"

namespace rehome {

struct Chain {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  LaneId lane;
  int64_t request = 0;  // The stage request that the last round met.
  std::vector<Round> rounds;
  // In a live move: the seal as it would be now, without its rounds, and the record's revision then.
  std::optional<Seal> forecast;
  int64_t revision = 0;
  REHOME_FIELDS(host, incarnation, lane, request, rounds, forecast, revision)
};

Status put_chain(Context& context, const Key& key, const Chain& chain);
Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane);

}  // namespace rehome
