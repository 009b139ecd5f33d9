// Gives an evicted instance to another box, for `rehome move run` and `rehome box drain`. That is a
// relocation from the evicted copy, so no data passes through the holder. Unlike any other relocation it
// loses no write, and its source may be alive: the holder starts the app only after it has cleared the
// eviction from the record, and only one of the two writes can win. See docs/eviction.md.
#pragma once

#include "core/tools/operations/relocation.h"

namespace rehome {

// Runs the start gate for an evicted instance. Writes nothing.
Refusable<Plan> plan_handover(Task& task, const Record& record, const Destination& destination);

// Has a holder that is alive describe the instance's current variables and timers, and then begins the
// relocation, which the target takes to its end. Returns the record that it wrote, or nothing if the instance
// has been restored meanwhile, and so needs an ordinary move.
Refusable<std::optional<Record>> begin_handover(Task& task, const Record& record,
                                                const Destination& destination, const std::string& by);

}  // namespace rehome
