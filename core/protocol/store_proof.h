// Tests that a directory store is safe to share between two boxes.
//
// The compare-and-swap of a directory store relies on file locks, and some network mounts grant those to each
// machine separately. So before an instance moves between two boxes, they prove once that they share the
// store's locks and see each other's writes. One box leads: it leaves an invitation in the store, and both
// then call the `store.prove` hook. Agents do that by themselves, `rehome check` repeats it, and the start
// gate reads the stored result.
#pragma once

#include "core/protocol/evidence.h"

namespace rehome {

// Returns whether the control store is a directory and `store.prove` is wired.
bool can_prove_store(const Context& context, const BoxInfo& box);

// Returns the other boxes that make proofs and whose agents are running. Returns none if this box cannot make
// one.
Result<std::vector<FleetEntry>> partners_for_proof(Context& context, const BoxInfo& box);

// The stored result of a proof between two boxes.
struct StoreProof {
  static constexpr int64_t format = 1;
  std::vector<DiskId> disks;  // Of the two boxes, so that a replaced box has to repeat the proof.
  Time at;
  // What is wrong with the store, worded to follow "its". It is empty if the store passed.
  std::string flaw;
  REHOME_FIELDS(disks, at, flaw)
};

// Returns the last result for `box` and `other`. Returns nothing if there is none, if it is corrupt, or if it
// was made with other disks.
Result<std::optional<StoreProof>> read_store_proof(Context& context, const BoxName& box, const DiskId& disk,
                                                   const FleetEntry& other);

// Invites the agent of `other` and makes the proof with it, which can block for ten seconds. A flaw is a
// result and not an error; the call fails if the proof could not be completed. The result is stored only if
// `disk`, the id of this box's disk, is given.
Result<StoreProof> lead_store_proof(Context& context, const BoxName& box, const std::optional<DiskId>& disk,
                                    const FleetEntry& other);

// Removes each invitation to `box`, and then takes part in its proof, which can block for ten seconds. It
// succeeds whatever the proofs find, since the leader stores the results.
Status follow_store_proofs(Context& context, const BoxName& box);

// Returns a sentence for the operator, with the next step. Requires a proof that has a flaw.
std::string describe_flaw(const StoreProof& proof, const BoxName& one, const BoxName& other);

// Returns a store_unproven refusal unless the two boxes have passed the proof. There is no objection if
// either box makes no proofs, because its store is no directory or its release is too old.
Result<std::optional<Refusal>> objection_to_store(Context& context, const FleetEntry& source,
                                                  const FleetEntry& target);

}  // namespace rehome
