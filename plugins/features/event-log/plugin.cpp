// Keeps each transition in the control store, where `rehome move log` reads it.
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/store/document.h"
#include "sdk/internal/store/keys.h"

namespace rehome::event_log {
namespace {

Status log_event(Call& call, const Event& event) {
  const ObjectAddress address = keys::event(event.host, event.revision);
  const std::string document = to_document(event);
  const Result<ObjectVersion> stored = call.call(
      hooks::store_put, {address.store, address.key, PutCondition::if_absent}, Streams::from(document));
  // A revision has one event, so what is there is this one.
  if (stored || failed_with(stored, Code::conflict)) return {};
  return Failure(stored.error());
}

sdk::Plugin describe() {
  Provider provider("event-log");
  provider.provide(hooks::log_event, log_event, {hooks::store_put});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::event_log

REHOME_EXPORT_PLUGIN(rehome::event_log::describe)
