// An overlay is a part of a box's config, as a Value, that is laid over the config of each scratch box.
#pragma once

#include "core/config/config.h"

namespace rehome::sandbox {

// Returns `top` laid over `base`. Maps are merged at any depth, and any other value replaces what was there.
Value merged(Value base, const Value& top);

// Returns `value` inside maps with these keys, of which the first is the outermost.
Value nested(const std::vector<std::string>& keys, Value value);

// Reads an overlay from a YAML file. Paths of libraries, scripts and secrets are made absolute, so that they
// keep their meaning in a box's own directory. It refuses the keys that would tie a scratch box to a real
// deployment, such as `store`.
tl::expected<Value, Problems> read_overlay(const Path& file);

}  // namespace rehome::sandbox
