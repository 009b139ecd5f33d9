// The ways out of a move that is stuck or has lost a box.
#pragma once

#include "core/protocol/evidence.h"
#include "core/protocol/api_types.h"

namespace rehome {

// The evidence, and what the boxes have left in the store whether or not the record cites it.
struct Remains {
  Evidence evidence;
  std::optional<Digest> seal;  // Of a valid one.
  bool has_return_seal = false;
};

Refusable<Remains> gather_remains(Context& context, const Config& config, const Record& record);

struct Prospect {
  std::string loss;    // What has to be confirmed. It is empty for a retry.
  std::string effect;  // Differs whenever the resolution would do something else.
};

Refusable<Prospect> prospect_of(Resolution resolution, const Remains& remains);

inline tl::unexpected<Refusal> refuse_unconfirmed(const std::string& loss) {
  return refuse(RefusalCode::confirmation_needed, "{}; to go ahead, say it again with --yes", loss);
}

// The record's next revision, as a pure function.
Refusable<Record> resolved_by(const ResolveRequest& request, const Remains& remains, const std::string& by);

}  // namespace rehome
