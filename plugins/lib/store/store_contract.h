// What every store takes for a key.
#pragma once

#include <functional>
#include <string_view>

#include "sdk/cpp/base/error.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome {

bool is_key_segment(std::string_view segment);
bool is_key(std::string_view key);

// Both fail with Code::invalid.
Status check_key(std::string_view key);
Status check_prefix(std::string_view prefix);

// One that nobody else uses.
std::string new_probe_key();

// Writes new bytes under one such key, and gives their version. Code::conflict says that the condition did
// not hold, and Code::forbidden that the store does not know it.
using TrialPut = std::function<Result<std::string>(PutCondition condition, const std::string& version)>;

// A sentence for each condition that is missing or ignored. Trouble of any other kind is an error, so that
// a store is never condemned for an outage. The caller removes the key.
Result<std::vector<std::string>> find_broken_conditions(const TrialPut& put);

}  // namespace rehome
