#include "core/protocol/records.h"

#include <algorithm>

#include "core/config/setting.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// Checks the invariants that readers rely on: a move has the sealer, seal and rollback that its state needs,
// and is never in flight together with a staging.
bool is_coherent(const Record& record) {
  if (!record.move) return true;
  const Move& move = *record.move;
  const SealStatus seal = properties(move.state).seal;
  const bool may_lack_seal = seal != SealStatus::written;
  const bool may_lack_sealer =
      may_lack_seal && seal != SealStatus::being_written && move.mode == Mode::offline;
  if ((move.state == State::rolling_back && !move.rollback) || (move.seal && !move.sealer)) return false;
  return move.state != State::none && !record.staging && !move.boxes.empty() &&
         (move.sealer || may_lack_sealer) && (move.seal || may_lack_seal);
}

Status check_record(const std::optional<Record>& record, const HostName& host) {
  if (!record) return {};
  if (record->host != host) return unreadable(keys::record(host).key, "it belongs to another host");
  if (!is_coherent(*record)) return unreadable(keys::record(host).key, "its move lacks what its state needs");
  return {};
}

// Returns whether `present` has the event that the write of `attempted` added. That shows that a write with
// an unknown outcome took effect, even if others have written since.
bool contains_transition_of(const Record& present, const Record& attempted) {
  if (attempted.history.empty() || attempted.history.back().revision != attempted.revision) return false;
  const Value made = encode(attempted.history.back());
  return std::any_of(present.history.begin(), present.history.end(),
                     [&](const Event& event) { return encode(event) == made; });
}

Refusal no_instance(const HostName& host, const std::string& guess = "") {
  return refusal(RefusalCode::no_instance,
                 "there is no instance {}{}; `rehome instance list` shows those there are", host,
                 guess.empty() ? "" : text(" ({})", guess));
}

// Returns "did you mean ...?" for an unknown host, or "". It suggests an instance whose name is similar, or
// is the same with a domain added.
std::string guess_host(Context& context, const HostName& host) {
  std::vector<std::string> near;
  for (const ListedObject& object :
       context.call(hooks::store_list, {"", keys::records}).value_or(Listing()).objects) {
    const std::optional<HostName> name = keys::name_in<HostName>(object.key, keys::records);
    if (!name) continue;
    const std::string other = name->str();
    if (other.starts_with(host.str() + ".") || !config::did_you_mean(host.str(), {other}).empty())
      near.push_back(other);
  }
  // A deleted instance keeps its record and must not be suggested, so read the closest few until one exists.
  for (int reads = 0; reads < 5 && !near.empty(); ++reads) {
    const auto best = std::ranges::min_element(
        near, {}, [&](const std::string& other) { return config::edit_distance(host.str(), other); });
    const HostName name = HostName::parse(*best).value();
    if (existing(read_record(context, name).value_or(std::nullopt), name))
      return text("did you mean '{}'?", name);
    near.erase(best);
  }
  return "";
}

}  // namespace

Result<Record> parse_record(std::string_view bytes, const HostName& host) {
  Record record = TRY(from_document<Record>(bytes, keys::record(host).key));
  TRY(check_record(record, host));
  return record;
}

Result<std::optional<StoredRecord>> read_stored_record(Context& context, const HostName& host) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, keys::record(host)));
  if (!stored) return std::nullopt;
  Record record = TRY(parse_record(stored->bytes, host));
  return StoredRecord{std::move(record), stored->version};
}

Result<std::optional<Record>> read_record(Context& context, const HostName& host) {
  std::optional<StoredRecord> stored = TRY(read_stored_record(context, host));
  return stored ? std::optional(std::move(stored->record)) : std::nullopt;
}

Refusable<Record> existing(const std::optional<Record>& record, const HostName& host) {
  if (record && record->wish != Wish::deleted) return *record;
  return tl::unexpected(no_instance(host));
}

Refusable<Record> read_instance(Context& context, const HostName& host) {
  const std::optional<Record> record = TRY(read_record(context, host));
  if (!record) return tl::unexpected(no_instance(host, guess_host(context, host)));
  return existing(record, host);
}

Result<std::vector<Record>> read_instances(Context& context, std::vector<HostName>* unreadable) {
  std::vector<Record> records;
  for (const ListedObject& object : TRY(context.call(hooks::store_list, {"", keys::records})).objects) {
    const std::optional<HostName> host = keys::name_in<HostName>(object.key, keys::records);
    if (!host) continue;
    Result<std::optional<Record>> read = read_record(context, *host);
    if (failed_with(read, Code::corrupt)) {
      context.log(Level::warning, read.error().str());
      if (unreadable != nullptr) unreadable->push_back(*host);
    } else if (std::optional<Record> record = TRY(std::move(read)); record && record->wish != Wish::deleted) {
      records.push_back(std::move(*record));
    }
  }
  return records;
}

Refusable<Record> change_record(Context& context, const HostName& host, const DecideRecord& decide) {
  std::optional<Record> current;
  std::optional<Refusal> refused;
  bool wrote = false;
  const auto next_of = [&](const std::optional<Record>& present) -> Result<std::optional<Record>> {
    TRY(check_record(present, host));
    const bool landed = wrote && present && contains_transition_of(*present, *current);
    current = present;
    if (landed) return std::nullopt;
    Refusable<std::optional<Record>> next = decide(present);
    wrote = next && *next;
    if (!next) refused = next.error();
    if (!wrote) return std::nullopt;
    current = std::move(*next);
    current->revision = std::max(current->revision, (present ? present->revision : 0) + 1);
    return current;
  };
  TRY(swap_object<Record>(context, keys::record(host), next_of));
  if (refused && refused->code == RefusalCode::no_instance && !current)
    refused = no_instance(host, guess_host(context, host));
  if (refused) return tl::unexpected(*refused);
  if (wrote) bump_serial(context);
  return current.value();
}

Result<std::string> put_record_over(Context& context, const std::string& version, const Record& next) {
  return TRY(put_over(context, keys::record(next.host), StoredBytes{"", version}, to_document(next))).version;
}

}  // namespace rehome
