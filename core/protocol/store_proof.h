// Two boxes prove to each other, once, that a directory store shares its locks and shows their writes.
#pragma once

#include "core/protocol/evidence.h"

namespace rehome {

// Whether the control store is a directory, and `store.prove` is wired.
bool can_prove_store(const Context& context, const BoxInfo& box);

// The other boxes whose agents can be expected to take part now.
Result<std::vector<FleetEntry>> partners_for_proof(Context& context, const BoxInfo& box);

struct StoreProof {
  static constexpr int64_t format = 1;
  std::vector<DiskId> disks;  // Of the two boxes. A box that is replaced has to prove it anew.
  Time at;
  std::string flaw;  // The words after "its". Empty if the store passed.
  REHOME_FIELDS(disks, at, flaw)
};

// The last result for these two disks, if there is one that can be read.
Result<std::optional<StoreProof>> read_store_proof(Context& context, const BoxName& box, const DiskId& disk,
                                                   const FleetEntry& other);

// Invites the other box's agent and makes the proof with it. The result is stored if this box has a `disk`.
Result<StoreProof> lead_store_proof(Context& context, const BoxName& box, const std::optional<DiskId>& disk,
                                    const FleetEntry& other);
// Takes part in each proof that this box has been invited to.
Status follow_store_proofs(Context& context, const BoxName& box);

// A sentence with the next step, for a proof that has a flaw.
std::string describe_flaw(const StoreProof& proof, const BoxName& one, const BoxName& other);

// Why no instance may move between the two boxes, if that is so. Boxes of early releases make no proof.
Result<std::optional<Refusal>> objection_to_store(Context& context, const FleetEntry& source,
                                                  const FleetEntry& target);

}  // namespace rehome
