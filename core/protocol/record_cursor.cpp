#include "core/protocol/record_cursor.h"

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Status RecordCursor::read(Context& context) {
  if (has_unwritten_steps()) record_ = before_steps_;
  unwritten_.clear();
  version_.clear();
  std::optional<StoredRecord> stored = TRY(read_stored_record(context, host_));
  record_ = stored ? std::optional(std::move(stored->record)) : std::nullopt;
  if (stored) version_ = stored->version;
  return {};
}

Result<bool> RecordCursor::await_change(Context& context, Duration timeout) {
  StoredBytes stored;
  stored.version = TRY(context.call(hooks::store_wait, {"", keys::record(host_).key, version_, timeout},
                                    Streams::into(stored.bytes, control_object_limit)))
                       .version;
  if (stored.version == version_) return false;
  // `store.wait` is not required to return the object's bytes.
  if (stored.bytes.empty()) return read(context).map([] { return true; });
  record_ = TRY(parse_record(stored.bytes, host_));
  version_ = stored.version;
  return true;
}

Status RecordCursor::take(const Transition& transition) {
  if (!has_unwritten_steps()) before_steps_ = record_;
  record_ = TRY(apply_transition(record_.value(), transition));
  unwritten_.push_back(transition);
  return {};
}

Result<std::vector<Event>> RecordCursor::write(Context& context) {
  const std::vector<Transition> steps = std::exchange(unwritten_, {});
  if (steps.empty()) return std::vector<Event>();
  // First try one swap on the known version. After any error, find out by reading what the store has.
  if (!version_.empty()) version_ = put_record_over(context, version_, record_.value()).value_or("");
  if (version_.empty()) TRY(write_after_reading(context, steps));
  std::vector<Event> events;
  for (const Event& event : record_->history) {
    const auto is_its_event = [&](const Transition& step) {
      return step.step == event.step && step.at == event.at && step.by == event.by &&
             step.move.state == event.from;
    };
    if (std::ranges::any_of(steps, is_its_event)) events.push_back(event);
  }
  return events;
}

Status RecordCursor::write_after_reading(Context& context, const std::vector<Transition>& steps) {
  const auto with_steps = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    Result<Record> next = TRY(existing(present, host_));
    for (const Transition& step : steps)
      next = next.and_then([&](const Record& each) { return apply_transition(each, step); });
    return next ? std::optional(*next) : std::nullopt;
  };
  record_ = before_steps_;
  const Refusable<Record> current = change_record(context, host_, with_steps);
  if (!current)
    return caused_by(waiting(Code::unavailable, "{}", current.error().error), current.error().cause);
  record_ = *current;
  return {};
}

}  // namespace rehome
