// The verbs and resolutions that an operator may apply to a move right now. The console shows them as
// buttons. They come from the same gates that guard the requests themselves.
//
// The move can change between showing a choice and the click on it. So each choice has a mark, a hash of what
// it would do, and StoreMoveApi::take refuses the choice if the mark is no longer the same.
#pragma once

#include "core/protocol/resolution.h"

namespace rehome {

// One verb or resolution on offer.
struct MoveChoice {
  std::string name;  // The name of a Verb or of a Resolution.
  std::string loss;  // The sentence that the operator must confirm, if any.
  std::string mark;  // Identifies this choice, in this move and with this loss.
  REHOME_FIELDS(name, loss, mark)
};

// Returns the verb's current mark. Pure.
std::string mark_of(Verb verb, const Record& record);

// Returns the resolution's current mark, or "" if it would be refused. Pure.
std::string mark_of(Resolution resolution, const ResolutionEvidence& facts);

// Returns the next verb if its gate is open, `abort` if that is possible, and each resolution that applies.
// Pure. Requires a move in flight.
std::vector<MoveChoice> available_choices(const ResolutionEvidence& facts);

// Reads the instance from the store and returns its choices. With no move in flight, the only choice is to
// abort the staging, if there is one. If the record can be read but the other evidence cannot, it still
// offers `abort` where that is possible.
Refusable<std::vector<MoveChoice>> read_choices(Context& context, const Config& config, const HostName& host);

}  // namespace rehome
