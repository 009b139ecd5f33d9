// Which roles a record asks of a box.
#pragma once

#include "sdk/cpp/hooks/roles.h"

namespace rehome {

struct Duty {
  const RoleHook* role;
  Part part;
};

// In the order of doing them.
std::vector<Duty> duties_of(const Record& record, const BoxName& box);

// Whether the box's work runs beside the keeper, and so without the host's lock.
bool works_beside_app(const Record& record, const BoxName& box);
// Whether clients are waiting for this box to take a live move's next step.
bool is_in_pause(const Record& record, const BoxName& box);
// Whether the box is a live move's source, and may have the app stopped for a cut that can still go back.
bool may_keep_app_waiting(const Record& record, const BoxName& box);
// Whether the box is a live move's target, with nothing to do until the source has made its cut.
bool awaits_cut(const Record& record, const BoxName& box);
// Whether the move is stuck on something that this box found.
bool is_stuck_on(const Record& record, const BoxName& box);

}  // namespace rehome
