#include "sdk/internal/store/seals.h"

#include <algorithm>

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr std::string_view purpose = "seal";

Failure invalid(std::string_view why) { return failure(Code::corrupt, "the seal {}", why); }

bool all_items_pass(const Seal& seal, Mode mode) {
  return std::ranges::all_of(sealer_items, [&](const ItemInfo* wanted) {
    return (mode == Mode::live && wanted->deferred_when_live) ||
           std::ranges::any_of(seal.items,
                               [&](const Item& item) { return item.id == wanted->id && item.passes(); });
  });
}

Status check_against(const Seal& seal, const Record& record, const Move& move) {
  if (seal.host != record.host || seal.incarnation != record.incarnation || seal.account != record.account ||
      seal.app != record.app) {
    return invalid("is another instance's");
  }
  if (seal.move != move.id) return invalid("is another move's");
  if (seal.sealer != move.sealer) return invalid("was not written by the recorded sealer");
  if (seal.tombstone != move.id) return invalid("does not name this move's tombstone");
  if (seal.generation != move.generation || seal.target != move.target || seal.lane.id != move.lane.id ||
      seal.lane.store != move.lane.store || seal.copied_at != move.copied_at) {
    return invalid("and the record disagree about the move");
  }
  if (seal.rounds.empty() || (!seal.copied_at && !all_items_pass(seal, move.mode)))
    return invalid("has an item that is not ok");
  return {};
}

// A store may be slow to show a new seal, so read_seal() gives one time to appear. An older seal that is
// absent is reported at once.
bool has_just_been_sealed(const Record& record, Time now) {
  return (record.state() == State::sealed || record.state() == State::landing) && !record.history.empty() &&
         std::chrono::abs(now - record.history.back().at) < 5s;
}

}  // namespace

std::string seal_bytes(const Key& key, const Seal& seal) {
  return key.close_envelope(purpose, to_document(seal));
}

Result<Seal> open_seal(const Key& key, const Record& record, std::string_view bytes) {
  const Result<std::string> body = key.open_envelope(purpose, bytes);
  if (!body) return caused_by(invalid("was not made with this box's key"), body.error().str());
  Seal seal = TRY(from_document<Seal>(*body, "the seal"));
  TRY(check_against(seal, record, record.move.value()));
  return seal;
}

Result<Seal> read_seal(Context& context, const Key& key, const Record& record) {
  const Move& move = record.move.value();
  const ObjectAddress address = keys::seal(record.host, move.id);
  std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored && has_just_been_sealed(record, context.now()))
    stored = TRY(get_expected_bytes(context, address));
  if (!stored) return invalid("is missing from the store");
  if (sha256(stored->bytes) != move.seal) return invalid("is not the one that the record cites");
  return open_seal(key, record, stored->bytes);
}

}  // namespace rehome
