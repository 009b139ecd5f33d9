// Writing, reading and authenticating a seal in the store.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

std::string seal_bytes(const Key& key, const Seal& seal);
// Fails with Code::corrupt unless the bytes are an authentic, complete seal of the record's move.
Result<Seal> open_seal(const Key& key, const Record& record, std::string_view bytes);
// The seal that the record cites. One that is missing or altered fails; one that cannot be read now waits.
Result<Seal> read_seal(Context& context, const Key& key, const Record& record);

}  // namespace rehome
