#include "sdk/internal/store/objects.h"

#include <algorithm>
#include <thread>

namespace rehome {
namespace {

constexpr int max_lost_races = 200;
constexpr size_t max_uncertain_writes = 3;
// Replication between regions usually takes under a second. An expected object is reported as lost only after
// this long.
constexpr Duration longest_read_lag = 10s;
constexpr Duration shortest_reread_pause = 10ms;
constexpr Duration longest_reread_pause = 200ms;

// The writes of one swap that got no clear answer. Each may have landed, or may still land.
struct UncertainWrites {
  std::vector<std::string> writes;
  std::string version;  // The version that the last of them would replace.
  Error error;          // The error of the last of them.

  bool has_landed(const std::optional<StoredBytes>& present) const {
    return present && std::ranges::count(writes, present->bytes) > 0;
  }
  bool can_land_over(const std::string& present_version) const {
    return !writes.empty() && version == present_version;
  }
  Failure unknown() const {
    Error last = error;
    last.outcome = Outcome::unknown;
    return Failure(std::move(last));
  }
};

std::optional<std::string> bytes_of(const std::optional<StoredBytes>& stored) {
  return stored ? std::optional(stored->bytes) : std::nullopt;
}

}  // namespace

Result<std::optional<StoredBytes>> get_bytes(Context& context, const ObjectAddress& address, size_t limit) {
  StoredBytes stored;
  Result<ObjectVersion> got = context.call(hooks::store_get, address, Streams::into(stored.bytes, limit));
  if (failed_with(got, Code::not_found)) return std::nullopt;
  if (failed_with(got, Code::corrupt)) return unreadable(address.key, got.error().reason);
  stored.version = TRY(std::move(got)).version;
  if (stored.bytes.starts_with(moved_object_mark)) {
    return waiting(
        Code::unavailable,
        "the store has moved, or is being moved; set `store` to its new address, or run `rehome store "
        "move` again if that was cut short");
  }
  return stored;
}

Result<bool> await_visible(const Context& context, const std::function<Result<bool>()>& is_visible) {
  const Deadline deadline(longest_read_lag);
  for (Duration pause = shortest_reread_pause;; pause = std::min(2 * pause, longest_reread_pause)) {
    if (TRY(is_visible())) return true;
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(pause);
    TRY(context.check_not_cancelled());
  }
}

Result<std::optional<StoredBytes>> get_expected_bytes(Context& context, const ObjectAddress& address) {
  std::optional<StoredBytes> stored;
  TRY(await_visible(context, [&]() -> Result<bool> {
    stored = TRY(get_bytes(context, address));
    return stored.has_value();
  }));
  return stored;
}

Status put_bytes(Context& context, const ObjectAddress& address, std::string_view bytes) {
  TRY(context.call(hooks::store_put, {address.store, address.key}, Streams::from(bytes)));
  return {};
}

Result<StoredBytes> put_over(Context& context, const ObjectAddress& address,
                             const std::optional<StoredBytes>& present, std::string bytes) {
  const PutRequest request{address.store, address.key,
                           present ? PutCondition::if_match : PutCondition::if_absent,
                           present ? present->version : ""};
  std::string version = TRY(context.call(hooks::store_put, request, Streams::from(bytes))).version;
  return StoredBytes{std::move(bytes), std::move(version)};
}

Result<std::string> publish_once(Context& context, const ObjectAddress& address, const std::string& bytes) {
  if (put_over(context, address, std::nullopt, bytes)) return bytes;
  std::string stored;
  TRY(swap_bytes(context, address, [&](const std::optional<std::string>& present) {
    stored = present.value_or(bytes);
    return present ? std::nullopt : std::optional(bytes);
  }));
  return stored;
}

Status swap_bytes(Context& context, const ObjectAddress& address, const DecideBytes& decide) {
  UncertainWrites uncertain;
  for (int attempt = 0; attempt < max_lost_races; ++attempt) {
    Result<std::optional<StoredBytes>> read = get_bytes(context, address);
    if (!read) return uncertain.writes.empty() ? Failure(read.error()) : uncertain.unknown();
    const std::optional<StoredBytes>& present = *read;
    if (uncertain.has_landed(present)) return {};
    if (uncertain.writes.size() == max_uncertain_writes) return uncertain.unknown();

    const std::string version = present ? present->version : "";
    Result<std::optional<std::string>> decided = decide(bytes_of(present));
    // `decide` no longer wants to write, but its earlier write could still land.
    const bool would_write = decided && *decided;
    if (!would_write && uncertain.can_land_over(version)) return uncertain.unknown();
    std::optional<std::string> next = TRY(std::move(decided));
    if (!next) return {};
    const Result<StoredBytes> written = put_over(context, address, present, *next);
    if (written) return {};
    if (failed_with(written, Code::forbidden)) return Failure(written.error());
    if (failed_with(written, Code::conflict)) continue;
    uncertain.error = written.error();
    uncertain.version = version;
    uncertain.writes.push_back(std::move(*next));
  }
  return waiting(Code::conflict, "{} keeps changing under other writers", address.key);
}

}  // namespace rehome
