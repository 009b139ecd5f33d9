// The part of a move's journal that says which wiring and which libraries it ran under on this box.
#pragma once

#include "core/host/task.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// What serves the hook: "off", plugins' names, "stub: ok" or "exec: PROGRAM".
std::string provider_of(const Wiring& wiring, const char* hook);

// Adds the task's wiring, unless it is the last that was noted.
Status note_wiring(Task& task, const Disk& disk, const HostName& host, const MoveId& move);
bool has_wiring_note(const Disk& disk, const HostName& host, const MoveId& move);
// Takes the notes of every move but `current` out of the journals. The last is kept, as Disk::last_wirings.
// What writes that were cut short have left there goes too.
Status retire_wiring_notes(const Disk& disk, const HostName& host, std::string_view current);

}  // namespace rehome
