// The ways out of a move that is stuck or has lost a box.
#pragma once

#include "core/protocol/api_types.h"
#include "core/protocol/evidence.h"

namespace rehome {

// The evidence, and what the boxes have left in the store whether or not the record cites it.
struct ResolutionEvidence {
  Evidence evidence;
  std::optional<Digest> seal;  // Of a valid one.
  bool has_return_seal = false;
};

Refusable<ResolutionEvidence> gather_for_resolution(Context& context, const Config& config,
                                                    const Record& record);

struct ResolutionPreview {
  std::string loss;    // What has to be confirmed. It is empty for a retry.
  std::string effect;  // Differs whenever the resolution would do something else.
};

Refusable<ResolutionPreview> preview_resolution(Resolution resolution, const ResolutionEvidence& facts);

inline tl::unexpected<Refusal> refuse_unconfirmed(const std::string& loss) {
  return refuse(RefusalCode::confirmation_needed, "{}; to go ahead, say it again with --yes", loss);
}

// The record's next revision, as a pure function.
Refusable<Record> apply_resolution(const ResolveRequest& request, const ResolutionEvidence& facts,
                                   const std::string& by);

}  // namespace rehome
