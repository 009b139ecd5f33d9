// Finding out whether a box is alive, by whether it writes its fleet entry.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/store/keys.h"

namespace rehome {

// Says so as soon as the entry is no longer of that version.
inline Result<bool> is_heard_within(Context& context, const BoxName& box, const std::string& version,
                                    Duration time) {
  // Well within the time that any call has.
  constexpr Duration longest_wait = 30s;
  for (const Deadline listening(time); !listening.passed();) {
    const WaitRequest change{"", keys::fleet_entry(box).key, version,
                             std::min(listening.left(), longest_wait)};
    if (TRY(context.call(hooks::store_wait, change)).version != version) return true;
  }
  return false;
}

}  // namespace rehome
