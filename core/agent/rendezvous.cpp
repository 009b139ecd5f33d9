#include "core/agent/rendezvous.h"

#include "sdk/model/keys.h"
#include "sdk/model/objects.h"
#include "sdk/model/report.h"

namespace rehome {
namespace {

constexpr Duration patience_for_target = 1s;
constexpr Duration longest_silence = 500ms;

Status await_report(Context& context, const ObjectAddress& address) {
  for (const Deadline patience(patience_for_target); !patience.passed();) {
    const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
    if (!stored || TRY(from_document<Report>(stored->bytes, address.key)).state > State::preparing) break;
    TRY(context.call(hooks::store_wait, {address.store, address.key, stored->version, patience.left()}));
  }
  return {};
}

}  // namespace

void await_watching_target(Context& context, const Record& record) {
  const Move& move = record.move.value();
  static_cast<void>(
      await_report(context, keys::report(record.host, move.id.str(), name_of(Part::target), move.target)));
}

void stand_aside(Context& context, RecordCursor& cursor) {
  const Deadline patience(longest_silence);
  const auto is_targets_turn = [&] {
    return cursor.record() && cursor.record()->state() >= State::landing &&
           cursor.record()->state() <= State::probing;
  };
  while (is_targets_turn() && cursor.await_change(context, patience.left()).value_or(false)) {
  }
}

}  // namespace rehome
