// How the source of a live move keeps the two boxes' other work out of the pause. Each wait is short and
// only saves time: no promise rests on it, and any trouble ends it.
#pragma once

#include "core/protocol/record_cursor.h"

namespace rehome {

// After the swap to stopping, and before the app is stopped: until the target says that it watches the
// record. It would otherwise spend the start of the pause on learning that there is a cut. False if the
// target has said nothing within `patience`.
bool await_watching_target(Context& context, const Record& record, Duration patience);

// After the swap to landing, and before the reports: until the target has committed or gone back.
void stand_aside(Context& context, RecordCursor& cursor);

}  // namespace rehome
