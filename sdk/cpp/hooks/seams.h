// Hooks that serve tests, display and speed.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

struct ClockReading {
  std::optional<Time> now;  // Nothing: the system's time.
  Duration offset = 0ms;
  REHOME_FIELDS(now, offset)
};

struct FaultPoint {
  std::string point;
  REHOME_FIELDS(point)
};

// A role begins an activity by naming it with its total. Those that do the work add the bytes done.
struct ProgressStep {
  HostName host;
  int64_t advanced = 0;
  std::string activity;
  int64_t total = 0;
  REHOME_FIELDS(host, advanced, activity, total)
};

struct WantedObjects {
  std::vector<ObjectAddress> objects;
  REHOME_FIELDS(objects)
};

namespace hooks {

inline constexpr Hook<Nothing, ClockReading> clock{
    "clock", trait::seam | trait::leaf, "Gives the wall-clock time; when off, the system's clock is used."};
inline constexpr Hook<FaultPoint> fault{
    "fault", trait::seam | trait::leaf,
    "Is called at a named point after every side effect, so that a test can crash or fail there."};
inline constexpr Hook<ProgressStep> progress{"progress", trait::seam,
                                             "Hears how many bytes a move has handled, for the status view."};
inline constexpr Hook<WantedObjects> read_ahead{
    "read_ahead", trait::seam,
    "Hears which objects a role's pass is about to read, so that the agent fetches them side by side."};

}  // namespace hooks
}  // namespace rehome
