// Reads and writes records in the control store. A record says which box holds an instance, and what state
// its move is in (see sdk/cpp/types/record.h). The agent and the commands write records only through this
// header.
//
// Every read validates the record. One that cannot be parsed, that belongs to another host, or whose move
// lacks a field that its state needs, is an error with Code::corrupt and is never overwritten. Any thread may
// call these functions.
#pragma once

#include <functional>

#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/store/serial.h"

namespace rehome {

// A record with the store's version of it, for `put_record_over`.
struct StoredRecord {
  Record record;
  std::string version;
};

// Returns nothing if the host never had a record. A deleted instance still has one.
Result<std::optional<Record>> read_record(Context& context, const HostName& host);

// Parses and validates the stored bytes of the record of `host`.
Result<Record> parse_record(std::string_view bytes, const HostName& host);

// Like `read_record`, but also returns the version.
Result<std::optional<StoredRecord>> read_stored_record(Context& context, const HostName& host);

// Returns the record, or refuses with no_instance if it is absent or its instance was deleted.
Refusable<Record> existing(const std::optional<Record>& record, const HostName& host);

// Reads the record of an existing instance. For an unknown host, the refusal suggests a similar name.
Refusable<Record> read_instance(Context& context, const HostName& host);

// Returns the records of all instances that are not deleted. A corrupt record does not hide the others: it is
// logged and left out, and its host is appended to `unreadable` if that is given.
Result<std::vector<Record>> read_instances(Context& context, std::vector<HostName>* unreadable = nullptr);

// Takes the stored record, if there is one. Returns the record to write, or nothing to leave it as it is, or
// a refusal. It is called again after each lost race, so it must be safe to repeat.
using DecideRecord = std::function<Refusable<std::optional<Record>>(const std::optional<Record>&)>;

// Updates a record by compare-and-swap: reads it, calls `decide`, writes the result with a higher revision,
// and bumps the serial. Returns the record that is then in the store. If the host has no record, `decide`
// must not return nothing.
//
// If `decide` refuses, nothing is written. After a store_unavailable refusal, the write may still take
// effect.
Refusable<Record> change_record(Context& context, const HostName& host, const DecideRecord& decide);

// Rewrites the record with only its revision raised. That makes the agents look again at what is stored
// outside the record, such as the instance's settings. Requires that the host has a record.
inline Refusable<Record> touch_record(Context& context, const HostName& host) {
  return change_record(context, host, [](const std::optional<Record>& present) { return present; });
}

// Replaces the record if the store still has `version`, and returns the new version. This is a single
// request: it does not read, retry, raise the revision or bump the serial. After any error the write may have
// taken effect, and `change_record` finds out.
Result<std::string> put_record_over(Context& context, const std::string& version, const Record& next);

}  // namespace rehome
