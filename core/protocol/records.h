// Reading records, and the one place that writes them.
#pragma once

#include <functional>

#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

struct StoredRecord {
  Record record;
  std::string version;
};

// Nothing for a host that never had one. A deleted instance still has a record.
Result<std::optional<Record>> read_record(Context& context, const HostName& host);
Result<Record> parse_record(std::string_view bytes, const HostName& host);
Result<std::optional<StoredRecord>> read_stored_record(Context& context, const HostName& host);
// Refuses an absent or deleted one.
Refusable<Record> existing(const std::optional<Record>& record, const HostName& host);
Refusable<Record> read_instance(Context& context, const HostName& host);

// Every instance that exists. One broken record never hides another: it is logged, and left out.
Result<std::vector<Record>> read_instances(Context& context, std::vector<HostName>* unreadable = nullptr);

// Given the stored record: the one to write, or nothing to leave it. It runs again after a lost race.
using DecideRecord = std::function<Refusable<std::optional<Record>>(const std::optional<Record>&)>;
// Writes by compare-and-swap, as the next revision, and wakes the agents. Gives the record that stands.
Refusable<Record> change_record(Context& context, const HostName& host, const DecideRecord& decide);

// Writes the same record as the next revision, so that its boxes look at what is kept beside it.
inline Refusable<Record> touch_record(Context& context, const HostName& host) {
  return change_record(context, host, [](const std::optional<Record>& present) { return present; });
}

// One swap, with no read and no bump; it gives the new version. After any error, `change_record` settles it.
Result<std::string> put_record_over(Context& context, const std::string& version, const Record& next);

// Tells whoever waits on the store that something has changed. A missed bump only delays them.
void bump_serial(Context& context);

}  // namespace rehome
