// The rules of `rehome move resolve`: how an operator ends or continues a move that is stuck or has lost a
// box. docs/runbook.md describes each resolution.
//
// A resolution bypasses the transition table, and most can lose writes, so the operator must first confirm a
// sentence that says which. Only `gather_for_resolution` uses the store; the other functions are pure.
#pragma once

#include "core/protocol/api_types.h"
#include "core/protocol/evidence.h"

namespace rehome {

// The evidence, plus the seals that are in the store. A box may have died after it wrote a seal and before
// the record cited it.
struct ResolutionEvidence {
  Evidence evidence;
  std::optional<Digest> seal;    // The digest of the move's seal, if the store has a valid one.
  bool has_return_seal = false;  // In a rollback, the target has sealed the writes that it sends back.
};

// Reads all that a resolution depends on, and writes nothing. Refuses with no_move if no move is in flight,
// and with key_mismatch if there is a seal to check and this box has another key than the holder.
Refusable<ResolutionEvidence> gather_for_resolution(Context& context, const Config& config,
                                                    const Record& record);

// What a resolution would do.
struct ResolutionPreview {
  // The sentence that the operator must confirm. It is empty for a retry.
  std::string loss;
  // An opaque string that differs whenever the resolution would do something else.
  std::string effect;
};

// Refuses if the resolution does not apply to the move as it is. Requires a move in flight.
Refusable<ResolutionPreview> preview_resolution(Resolution resolution, const ResolutionEvidence& facts);

// Returns the refusal that asks an operator to confirm `loss`.
inline tl::unexpected<Refusal> refuse_unconfirmed(const std::string& loss) {
  return refuse(RefusalCode::confirmation_needed, "{}; to go ahead, say it again with --yes", loss);
}

// Returns the next revision of the record, which the caller must store. `by` names the operator. Refuses as
// `preview_resolution` does, and with confirmation_needed if there is a loss and `request.yes` is not set.
//
// Every resolution clears Move::stuck and raises Move::retries, which invalidates any step that an agent
// decided on before it.
Refusable<Record> apply_resolution(const ResolveRequest& request, const ResolutionEvidence& facts,
                                   const std::string& by);

}  // namespace rehome
