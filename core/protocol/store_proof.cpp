#include "core/protocol/store_proof.h"

#include <algorithm>

#include "core/protocol/records.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// The other agent notices an invitation within a second, but may have other proofs to finish first.
constexpr Duration proof_timeout = 10s;

}  // namespace

bool can_prove_store(const Context& context, const BoxInfo& box) {
  return box.store.starts_with("file://") && context.is_wired(hooks::store_prove);
}

Result<std::vector<FleetEntry>> partners_for_proof(Context& context, const BoxInfo& box) {
  std::vector<FleetEntry> partners;
  if (!can_prove_store(context, box)) return partners;
  for (const auto& [name, entry] : TRY(read_fleet(context)).boxes) {
    if (name != box.name && entry.proves_store && entry.is_fresh(context.now(), box.silent_after))
      partners.push_back(entry);
  }
  return partners;
}

Result<std::optional<StoreProof>> read_store_proof(Context& context, const BoxName& box, const DiskId& disk,
                                                   const FleetEntry& other) {
  Result<std::optional<StoreProof>> read = get_object<StoreProof>(context, keys::store_proof(box, other.box));
  if (failed_with(read, Code::corrupt)) return std::nullopt;
  const std::optional<StoreProof> proof = TRY(std::move(read));
  return proof && std::ranges::is_permutation(proof->disks, std::vector{disk, other.disk}) ? proof
                                                                                           : std::nullopt;
}

Result<StoreProof> lead_store_proof(Context& context, const BoxName& box, const std::optional<DiskId>& disk,
                                    const FleetEntry& other) {
  const std::string meeting = random_hex(8);
  const ObjectAddress invitation = keys::control(keys::proof_invitations(other.box) + meeting);
  TRY(put_bytes(context, invitation, ""));
  bump_serial(context);
  Result<StoreFindings> findings = context.call(hooks::store_prove, {"", meeting, true, proof_timeout});
  if (!findings) static_cast<void>(context.call(hooks::store_remove, invitation));
  StoreProof proof{.at = context.now(), .flaw = join(TRY(std::move(findings)).broken_conditions, ", and ")};
  if (disk) {
    proof.disks = {*disk, other.disk};
    TRY(put_object(context, keys::store_proof(box, other.box), proof));
  }
  return proof;
}

Status follow_store_proofs(Context& context, const BoxName& box) {
  const std::string prefix = keys::proof_invitations(box);
  for (const ListedObject& invitation : TRY(context.call(hooks::store_list, {"", prefix})).objects) {
    TRY(context.call(hooks::store_remove, keys::control(invitation.key)));
    // Ignore the result. The leader gets the same findings, and stores and reports them.
    static_cast<void>(
        context.call(hooks::store_prove, {"", invitation.key.substr(prefix.size()), false, proof_timeout}));
  }
  return {};
}

std::string describe_flaw(const StoreProof& proof, const BoxName& one, const BoxName& other) {
  return text(
      "the store is not safe between boxes {} and {}: its {}; mend how they mount it, or use a bucket, and "
      "then "
      "run `rehome check` on one of them",
      one, other, proof.flaw);
}

Result<std::optional<Refusal>> objection_to_store(Context& context, const FleetEntry& source,
                                                  const FleetEntry& target) {
  if (source.box == target.box || !source.proves_store || !target.proves_store) return std::nullopt;
  const std::optional<StoreProof> proof = TRY(read_store_proof(context, source.box, source.disk, target));
  if (proof && proof->flaw.empty()) return std::nullopt;
  if (proof) return Refusal(RefusalCode::store_unproven, describe_flaw(*proof, source.box, target.box));
  return refusal(
      RefusalCode::store_unproven,
      "boxes {} and {} have not proven that they share the store's locks and see each other's writes; "
      "with both agents running, run `rehome check` on one of them",
      source.box, target.box);
}

}  // namespace rehome
