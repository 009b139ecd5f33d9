#include "core/agent/rendezvous.h"

#include "sdk/cpp/types/report.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr Duration longest_silence = 500ms;

Result<bool> await_report(Context& context, const ObjectAddress& address, Duration longest) {
  for (const Deadline patience(longest);;) {
    const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
    if (!stored || !properties(TRY(from_document<Report>(stored->bytes, address.key)).state).is_before_stop())
      return true;
    if (patience.passed()) return false;
    TRY(context.call(hooks::store_wait, {address.store, address.key, stored->version, patience.left()}));
  }
}

}  // namespace

bool await_watching_target(Context& context, const Record& record, Duration patience) {
  const Move& move = record.move.value();
  const ObjectAddress report = keys::report(record.host, move.id.str(), name_of(Part::target), move.target);
  return await_report(context, report, patience).value_or(true);
}

void stand_aside(Context& context, RecordCursor& cursor) {
  const Deadline patience(longest_silence);
  const auto is_targets_turn = [&] {
    const StateProperties& state = properties(cursor.record() ? cursor.record()->state() : State::none);
    return state.target_holds() && !state.is_committed();
  };
  while (is_targets_turn() && cursor.await_change(context, patience.left()).value_or(false)) {
  }
}

}  // namespace rehome
