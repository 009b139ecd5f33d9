// The sleep note: a file that says that an instance sleeps on this box. All notes are in one folder, so that
// an agent finds its sleeping instances with one listing. A wake only has to remove the file, which also
// works on a full disk. Whoever changes a note holds the host's lock.
#pragma once

#include "sdk/internal/box/disk.h"

namespace rehome {

// How far the instance has come:
//   drowsy   it is to sleep as soon as it is idle, and its app may still run. A landing leaves this
//   stopped  the app is stopped, and its standby copy may be older than that
//   settled  nothing is left to do until it wakes, or its record or its app's config changes
//   evicted  the record may say that it is evicted, so its data here may be gone, and must not be started on
REHOME_ENUM(SleepPhase, drowsy, stopped, settled, evicted)

struct SleepNote {
  static constexpr int64_t format = 1;
  Incarnation incarnation;
  int64_t generation = 0;
  SleepPhase phase = SleepPhase::drowsy;
  Time since;                     // When the app was stopped.
  int64_t revision = 0;           // That of the record for which the settings were last rendered.
  int64_t bytes = 0;              // The size of its data.
  std::optional<Time> copied_at;  // When its standby copy was brought up to date, if it has one.
  std::string copied_config;      // A digest of the app's config at that time.
  std::string failure;            // Why the last wake failed, if it did.
  // In the phase `evicted`: the local data is gone, and the store describes the instance as of `revision`.
  bool is_eviction_complete = false;
  std::string eviction_obstacle;               // Why the last attempt to evict it has failed, if it has.
  std::optional<Time> eviction_failing_since;  // When the first of those attempts failed.
  std::optional<Time> eviction_retry_at;       // Its data is not sent again before this time.
  REHOME_FIELDS(incarnation, generation, phase, since, revision, bytes, copied_at, copied_config, failure,
                is_eviction_complete, eviction_obstacle, eviction_failing_since, eviction_retry_at)
};

inline Path sleep_notes(const Disk& disk) { return disk.root() / "asleep"; }
inline Path sleep_note_file(const Disk& disk, const HostName& host) { return sleep_notes(disk) / host.str(); }

// Returns nothing if the instance does not sleep, or if the note is another incarnation's.
Result<std::optional<SleepNote>> load_sleep_note(const Disk& disk, const HostName& host,
                                                 const Incarnation& incarnation);
// The note is durable on return.
Status save_sleep_note(const Disk& disk, const HostName& host, const SleepNote& note);

}  // namespace rehome
