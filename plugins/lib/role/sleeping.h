// What the roles know about an instance that sleeps. See sdk/internal/box/sleep_note.h.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/seal.h"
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

// A sleeping instance of at most this many bytes is read in full each time that it is compared. That costs
// less than following its databases and caching what is known of its files, which takes a look at every
// process.
constexpr int64_t small_sleeper_bytes = int64_t{16} << 20U;

inline bool is_small_sleeper(const Seal& seal) {
  return seal.asleep_since && seal.rounds.back().bytes <= small_sleeper_bytes;
}

// Durably removes the instance's sleep note, if it has one. Requires the host's lock.
inline Status forget_sleep(const Call& call, const HostName& host) {
  return remove_durably(sleep_note_file(Disk(call.box().data_dir), host));
}

}  // namespace rehome
