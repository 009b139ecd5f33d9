// Values as bytes, between processes of one machine. Unlike JSON it keeps every value exactly, and reading
// takes time and memory in proportion to the bytes, whoever wrote them.
#pragma once

#include "sdk/cpp/base/value.h"

namespace rehome {

// Both refuse a value that is nested more than 64 deep, or has more than 100,000 parts.
Result<std::string> pack(const Value& value);
Result<Value> unpack(std::string_view bytes);

}  // namespace rehome
