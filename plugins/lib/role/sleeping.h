// What the roles know about an instance that sleeps. See sdk/internal/box/sleep_note.h.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/sleep_note.h"

namespace rehome {

// Returns since when the instance has slept on this box, or nothing if it is awake. A note that cannot be
// read counts as none, which costs only a start of the app.
inline std::optional<Time> asleep_since(const Call& call, const HostName& host,
                                        const Incarnation& incarnation) {
  const std::optional<SleepNote> note =
      load_sleep_note(Disk(call.box().data_dir), host, incarnation).value_or(std::nullopt);
  return note ? std::optional(note->since) : std::nullopt;
}

inline bool is_asleep(const Call& call, const Record& record) {
  return asleep_since(call, record.host, record.incarnation).has_value();
}

// Durably removes the instance's sleep note, if it has one. Requires the host's lock.
inline Status forget_sleep(const Call& call, const HostName& host) {
  return remove_durably(sleep_note_file(Disk(call.box().data_dir), host));
}

}  // namespace rehome
