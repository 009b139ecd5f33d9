#include "core/notify/events.h"

#include <algorithm>

#include "sdk/cpp/hooks/observers.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

Status deliver_file(Context& context, const Path& file) {
  if (const std::optional<Event> event = TRY(load_document<Event>(file))) {
    TRY(context.call_if_wired(hooks::log_event, *event));
  }
  return remove_durably(file);
}

Result<std::vector<ListedObject>> list_logged_events(Context& context, const HostName& host) {
  return TRY(context.call(hooks::store_list, {"", keys::events(host)})).objects;
}

}  // namespace

void queue_event(Context& context, const Disk& disk, const Event& event) {
  if (!context.is_wired(hooks::log_event)) return;
  Status queued = make_directories(disk.root(), passable_directory);
  if (queued)
    queued = save_document(disk.event_outbox() / text("{}.{:010}.json", event.host, event.revision), event);
  if (!queued)
    context.log(Level::warning, text("{}: an event cannot be queued: {}", event.host, queued.error()));
}

void announce_event(Context& context, const Disk& disk, const Event& event) {
  if (!context.call_if_wired(hooks::log_event, event)) queue_event(context, disk, event);
}

bool flush_events(Context& context, const Disk& disk) {
  const Result<std::vector<std::string>> names = list_directory(disk.event_outbox());
  if (!names) return false;
  for (const std::string& name : *names) {
    if (name.starts_with('.')) continue;
    const Status delivered = deliver_file(context, disk.event_outbox() / name);
    if (delivered) continue;
    context.log(Level::warning, text("an event waits in the outbox: {}", delivered.error()));
    if (!failed_with(delivered, Code::corrupt)) return false;
  }
  return true;
}

Result<std::vector<Event>> unlogged_events(Context& context, const Record& record) {
  std::vector<Event> events = record.history;
  for (const ListedObject& object : TRY(list_logged_events(context, record.host))) {
    std::erase_if(events, [&](const Event& event) {
      return keys::event(event.host, event.revision).key == object.key;
    });
  }
  return events;
}

Result<std::vector<Event>> read_events(Context& context, const Record& record) {
  std::map<int64_t, Event> by_revision;
  for (const ListedObject& object : TRY(list_logged_events(context, record.host))) {
    const std::optional<Event> event = TRY(get_object<Event>(context, keys::control(object.key)));
    if (event && event->incarnation == record.incarnation) by_revision[event->revision] = *event;
  }
  for (const Event& event : record.history) by_revision[event.revision] = event;
  std::vector<Event> events;
  events.reserve(by_revision.size());
  for (auto& [revision, event] : by_revision) events.push_back(std::move(event));
  return events;
}

}  // namespace rehome
