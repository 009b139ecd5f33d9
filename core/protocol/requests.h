// What an operator can ask of a move.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

REHOME_ENUM(Verb, seal, flip, open, finish, abort)

REHOME_ENUM(Resolution, retry, target_lost, source_lost, accept_difference, serve_sealed)

struct ResolveRequest {
  Resolution resolution = Resolution::retry;
  bool yes = false;  // Without it, all but a retry are refused, in a sentence that says what may be lost.
  REHOME_FIELDS(resolution, yes)
};

// As it was written, and not yet checked. Exactly one place must be given; `to` is a box or else a region.
struct Destination {
  std::optional<std::string> box;
  std::optional<std::string> region;
  std::optional<std::string> to;
  bool allow_upgrade = false;
  REHOME_FIELDS(box, region, to, allow_upgrade)
};

}  // namespace rehome
