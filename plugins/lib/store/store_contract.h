// The parts of the store hooks' contract that all store plugins share: the syntax of keys, and the probe that
// tests conditional writes.
#pragma once

#include <functional>
#include <string_view>

#include "sdk/cpp/base/error.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome {

// A segment is 1 to 255 letters, digits, '-', '_' and '.', and does not begin with '.'.
bool is_key_segment(std::string_view segment);
// A key is segments joined by '/', and has at most 1,024 bytes.
bool is_key(std::string_view key);

// Both fail with Code::invalid. A prefix is either empty, or a key followed by '/'.
Status check_key(std::string_view key);
Status check_prefix(std::string_view prefix);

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
