// A plugin's JSON Schema for its config.
#pragma once

#include "sdk/support/value.h"

namespace rehome::verify {

// How `config` breaks the schema, quoting none of its values. Fails if `schema` is no JSON Schema.
Result<std::vector<std::string>> breaches_of(const std::string& schema, const Value& config);

}  // namespace rehome::verify
