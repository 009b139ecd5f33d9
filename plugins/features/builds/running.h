// The hooks of a start and of a move. The catalogue has their contracts.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::builds {

Result<Program> before_exec(Call& call, const PlacedInstance& placed);
Result<Program> last_ran(Call& call, const Instance& instance);
Status refresh(Call& call, const Record& record);
Result<CarriedBuild> carry(Call& call, const PlacedInstance& placed);
Result<Expectation> expect(Call& call, const ArrivalRequest& request);
Status adopt(Call& call, const ArrivalRequest& request);

}  // namespace rehome::builds
