// The JSON Schema validator. Its header is heavy, so only validator.cpp includes it.
#pragma once

#include "core/host/schema.h"

namespace rehome {

// In valijson's own words. Of each map's unknown keys it names only one.
Result<std::vector<Mismatch>> validate(const Value& schema, const Value& value);

}  // namespace rehome
