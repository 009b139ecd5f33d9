// The test of a store's conditional writes. The core makes it through the store hooks, and the bundled stores
// make it in `store.probe`.
#pragma once

#include <functional>

#include "sdk/cpp/hooks/store.h"

namespace rehome {

// Returns a random key for a probe to write to.
std::string new_probe_key();

// Writes new bytes to the probe's key under the given condition, and returns their version. It fails with
// Code::conflict if the condition does not hold, and with Code::forbidden if the store does not support it.
using TrialPut = std::function<Result<std::string>(PutCondition condition, const std::string& version)>;

// Tests create-only and compare-and-swap writes, and returns a sentence for each that is missing or does not
// work. Any other trouble is returned as an error, so that an outage never makes a store look unsuitable. The
// caller removes the key afterwards.
Result<std::vector<std::string>> find_broken_conditions(const TrialPut& put);

}  // namespace rehome
