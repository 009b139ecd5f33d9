// Checks a value against a JSON Schema with valijson, and reports each violation as structured data.
// Only schema.cpp uses this. valijson is slow to compile, so validator.cpp alone includes it.
#pragma once

#include "core/host/schema.h"

namespace rehome {

struct SchemaViolation {
  enum class Kind {
    unknown_key,  // `additionalProperties` is false. The path ends in the key.
    missing_key,  // `required`. The path ends in the key.
    wrong_type,
    not_in_enum,
    not_the_const,
    not_the_pattern,
    no_alternative,        // No schema of an `anyOf` or a `oneOf` matches.
    several_alternatives,  // More than one schema of a `oneOf` matches.
    other
  };

  Kind kind = Kind::other;
  KeyPath path;
  // For `other`: a sentence, usually valijson's. It may be shown, but must not be parsed.
  std::string sentence;
};

// Returns every violation, or none if `value` is valid. A `no_alternative` is preceded by the violations of
// each alternative. Fails with Code::invalid if valijson cannot use the schema.
Result<std::vector<SchemaViolation>> find_violations(const Value& schema, const Value& value);

}  // namespace rehome
