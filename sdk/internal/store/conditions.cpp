#include "sdk/internal/store/conditions.h"

#include "sdk/cpp/base/digest.h"

namespace rehome {
namespace {

// Describes how a condition is broken. It holds nothing if the condition works.
using Flaw = Result<std::optional<std::string>>;

constexpr int most_retries = 5;

Flaw flaw_in_refusal(const Error& error) {
  if (error.code == Code::forbidden) return "is not implemented";
  if (error.code == Code::conflict) return "refuses a write that it should allow";
  return Failure(error);
}

// Makes a write that the store must refuse. Repeating it does no harm, so it is retried if its outcome is
// unknown.
Flaw flaw_unless_refused(const TrialPut& put, PutCondition condition, const std::string& version) {
  for (int retries = 0;; ++retries) {
    const Result<std::string> written = put(condition, version);
    if (written) return "is ignored";
    if (written.error().code == Code::conflict) return std::nullopt;
    if (written.error().outcome != Outcome::unknown || retries == most_retries)
      return flaw_in_refusal(written.error());
  }
}

Flaw flaw_in_create_only(const TrialPut& put) {
  const Result<std::string> created = put(PutCondition::if_absent, "");
  return created ? flaw_unless_refused(put, PutCondition::if_absent, "") : flaw_in_refusal(created.error());
}

Flaw flaw_in_swap(const TrialPut& put, const std::string& version) {
  const Result<std::string> swapped = put(PutCondition::if_match, version);
  return swapped ? flaw_unless_refused(put, PutCondition::if_match, version)
                 : flaw_in_refusal(swapped.error());
}

}  // namespace

std::string new_probe_key() { return "probes/" + random_hex(8); }

Result<std::vector<std::string>> find_broken_conditions(const TrialPut& put) {
  // An unconditional write that reaches the store twice could undo the swap below. So the object is created
  // by a conditional write where possible.
  std::optional<std::string> version;
  const TrialPut put_and_remember = [&](PutCondition condition, const std::string& expected) {
    Result<std::string> written = put(condition, expected);
    if (written) version = *written;
    return written;
  };
  std::vector<std::string> broken;
  if (const std::optional<std::string> flaw = TRY(flaw_in_create_only(put_and_remember)))
    broken.push_back("create-only (If-None-Match) " + *flaw);
  if (!version) TRY(put_and_remember(PutCondition::always, ""));
  if (const std::optional<std::string> flaw = TRY(flaw_in_swap(put, version.value())))
    broken.push_back("compare-and-swap (If-Match) " + *flaw);
  return broken;
}

}  // namespace rehome
