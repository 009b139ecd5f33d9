#include "sdk/internal/box/sleep_note.h"

namespace rehome {

Result<std::optional<SleepNote>> load_sleep_note(const Disk& disk, const HostName& host,
                                                 const Incarnation& incarnation) {
  std::optional<SleepNote> note = TRY(load_document<SleepNote>(sleep_note_file(disk, host)));
  if (note && note->incarnation != incarnation) return std::nullopt;
  return note;
}

Status save_sleep_note(const Disk& disk, const HostName& host, const SleepNote& note) {
  if (!TRY(is_present(sleep_notes(disk)))) TRY(make_directories(sleep_notes(disk)));
  return write_json_even_if_full(sleep_note_file(disk, host), to_document(note));
}

}  // namespace rehome
