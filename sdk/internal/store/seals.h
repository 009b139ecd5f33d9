// Encrypts a seal for the store, and reads one back and verifies it. The sealer and the standby plugin write
// seals; the gates and the target's roles read them.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// Returns the seal in an envelope, ready to be stored. The record cites the SHA-256 of these bytes.
std::string seal_bytes(const Key& key, const Seal& seal);
// Requires a record with a move in flight. Fails with Code::corrupt unless the bytes are an authentic seal of
// that move, whose items all pass.
Result<Seal> open_seal(const Key& key, const Record& record, std::string_view bytes);
// Reads the seal that the record cites, and verifies it as open_seal() does. Fails with Code::corrupt if it
// is missing or altered, and waits if the store cannot be reached.
Result<Seal> read_seal(Context& context, const Key& key, const Record& record);

}  // namespace rehome
