// Hooks that exist for tests, display and speed. A move works with all of them off, and a stub on one does
// not mark its caller's answer as stubbed. They are called often, and from many threads at once.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// The time is `now` plus `offset`.
struct ClockReading {
  std::optional<Time> now;  // Unset means the system's time.
  Duration offset = 0ms;
  REHOME_FIELDS(now, offset)
};

struct FaultPoint {
  std::string point;  // Such as "sealer/store.put/leases" or "landing.placed".
  REHOME_FIELDS(point)
};

// A role begins an activity by sending its name and its total. The plugins that do the work then send only
// the bytes that they have handled.
struct ProgressStep {
  HostName host;
  int64_t advanced = 0;  // The bytes handled since the last step.
  std::string activity;  // If not empty, a new activity begins, such as "sending".
  int64_t total = 0;     // The new activity's size in bytes.
  REHOME_FIELDS(host, advanced, activity, total)
};

struct WantedObjects {
  std::vector<ObjectAddress> objects;
  REHOME_FIELDS(objects)
};

namespace hooks {

// Call it through Context::now(). Timeouts use the monotonic clock, and not this hook.
inline constexpr Hook<Nothing, ClockReading> clock{
    "clock", trait::seam | trait::leaf,
    "Returns the wall-clock time. If the hook is off or fails, the system's clock is used."};

// Call it through Context::fault_point(). Its error is returned as if the step had failed, although the side
// effect has been made.
inline constexpr Hook<FaultPoint> fault{"fault", trait::seam | trait::leaf,
                                        "Is called at a named point after every side effect, so that a test "
                                        "can crash the process or inject an error there."};

// The agent serves it. Callers ignore its errors.
inline constexpr Hook<ProgressStep> progress{
    "progress", trait::seam, "Receives the number of bytes that a move has handled, for the status view."};

// The agent serves it. It is only a hint, and returns at once: the role still reads each object with
// store.get, which is then answered from the fetch.
inline constexpr Hook<WantedObjects> read_ahead{"read_ahead", trait::seam,
                                                "Receives the objects that a role's pass is about to read, "
                                                "so that the agent can fetch them concurrently."};

}  // namespace hooks
}  // namespace rehome
