// Holds the outbox against the records.
#pragma once

#include "core/notify/outbox.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Resolves the incidents whose cause has ended, and says whether there were any. Discards what is delivered
// and can never fire again: its record shows that its move is over, its journals are gone, and `may_recur`
// does not pick it. A record that cannot be read leaves its host's pages as they are.
bool sweep_outbox(Task& task, Outbox& outbox, const Disk& disk,
                  const std::function<bool(const Firing&)>& may_recur);

}  // namespace rehome
