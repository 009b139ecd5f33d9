// Checks values against JSON Schemas, and words each mismatch for a person. Used for a plugin's `config`, and
// for the arguments of `rehome hooks call`.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

// The map keys and list indexes that lead from the top of a value to one of its parts.
using KeyPath = std::vector<std::string>;

// One thing that is wrong with a value. `what` never quotes the value, which may be a secret.
struct Mismatch {
  KeyPath trail;
  std::string what;
  REHOME_FIELDS(trail, what)
};

// Returns the ways in which `value` breaks the schema, or none if it is valid. Fails with Code::invalid if
// the schema cannot be used.
Result<std::vector<Mismatch>> mismatches_of(const Value& schema, const Value& value);

// Returns `value` with each number or boolean replaced by its spelling, wherever the schema refuses the value
// but accepts the string. `spellings` has the same shape as `value`, and holds each scalar as it was written.
Result<Value> coerce_to_strings(const Value& schema, const Value& value, const Value& spellings);

// Returns `value` with the schema's `default` added for each key that one of its maps lacks, at any depth. A
// map that is absent is added only if it has a default itself. Defaults under anyOf and oneOf are not used,
// since they may belong to an alternative that does not apply.
Value with_defaults(const Value& schema, const Value& value);

}  // namespace rehome
