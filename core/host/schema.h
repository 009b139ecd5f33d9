// Values against JSON Schemas.
#pragma once

#include "sdk/cpp/base/codec.h"

namespace rehome {

// Keys and indexes, from the top of a value.
using KeyPath = std::vector<std::string>;

// It never quotes the value, which may be a secret.
struct Mismatch {
  KeyPath trail;
  std::string what;
  REHOME_FIELDS(trail, what)
};

// Every way in which `value` breaks the schema. It fails when the schema cannot be used.
Result<std::vector<Mismatch>> mismatches_of(const Value& schema, const Value& value);

// `value` with a number or a truth turned into a string wherever the schema takes only that. `spellings` has
// the same shape, and holds each scalar as it was written.
Result<Value> coerce_to_strings(const Value& schema, const Value& value, const Value& spellings);

}  // namespace rehome
