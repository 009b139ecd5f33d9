// The wiring note: a file among a move's journals that records which providers and plugin libraries the move
// ran under on this box. RoleRunner writes it, for people who investigate a move afterwards. Its presence
// also shows that this box took part in the move.
#pragma once

#include "core/host/task.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Appends the task's wiring to the move's note, unless it equals the last entry. Durable on return.
Status note_wiring(Task& task, const Disk& disk, const HostName& host, const MoveId& move);
// Returns false also on an I/O error. Call it before retire_wiring_notes(), which removes the note.
bool has_wiring_note(const Disk& disk, const HostName& host, const MoveId& move);
// Removes the notes of every move but `current` from the journals, and keeps one of them at
// Disk::last_wirings. It also deletes the temporary files that interrupted writes have left there, so no role
// may be running for the host.
Status retire_wiring_notes(const Disk& disk, const HostName& host, std::string_view current);

}  // namespace rehome
