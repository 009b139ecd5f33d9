// The status view, as a pure function of the evidence.
#pragma once

#include "core/protocol/evidence.h"
#include "core/protocol/transitions.h"
#include "core/protocol/api_types.h"

namespace rehome {

// All but `progress`.
View view_of(const Evidence& evidence);

// The box whose long work the operation is waiting for, if any.
std::optional<BoxName> busy_box(const Evidence& evidence);

}  // namespace rehome
