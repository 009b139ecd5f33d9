#include "plugins/data/replica/follower/session.h"

#include <algorithm>

namespace rehome::replica {
namespace {

using Events = std::span<const Event>;

bool has(Events events, Event event) {
  return std::find(events.begin(), events.end(), event) != events.end();
}

// From the first such event on. Empty if there is none.
Events from(Events events, Event event) {
  return {std::find(events.begin(), events.end(), event), events.end()};
}

}  // namespace

Session::Verdict Session::judge(bool in_use, const std::vector<Event>& events) {
  std::vector<Event> all = std::exchange(last_events_, events);
  all.insert(all.end(), events.begin(), events.end());
  if (!in_use) last_events_.push_back(Event::came_or_went);

  const Events after = from(all, Event::index_deleted);
  const Events during = Events(all).first(all.size() - after.size());
  const bool closed = !after.empty();
  const bool resized = has(during, Event::index_resized);
  const bool had_no_gap = (in_use || closed) && !resized;
  const bool written_in_a_gap = !had_no_gap && has(from(during, Event::came_or_went), Event::file_written);
  if (written_in_a_gap || has(after, Event::file_written) || has(during, Event::sidecar_changed) ||
      has(all, Event::lost_track)) {
    return {State::in_doubt};
  }
  return {closed ? State::closed : State::goes_on, resized};
}

}  // namespace rehome::replica
