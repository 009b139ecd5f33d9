#include "sdk/model/objects.h"

namespace rehome {
namespace {

constexpr int most_lost_races = 200;
constexpr int most_doubts = 3;

Failure in_doubt(Error error) {
  error.outcome = Outcome::unknown;
  return Failure(std::move(error));
}

}  // namespace

Result<std::optional<StoredBytes>> get_bytes(Context& context, const ObjectAddress& address, size_t limit) {
  StoredBytes stored;
  Result<ObjectVersion> got = context.call(hooks::store_get, address, Streams::into(stored.bytes, limit));
  if (failed_with(got, Code::not_found)) return std::nullopt;
  if (failed_with(got, Code::corrupt)) return unreadable(address.key, got.error().reason);
  stored.version = TRY(std::move(got)).version;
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
  std::string standing;
  TRY(swap_bytes(context, address, [&](const std::optional<std::string>& present) {
    standing = present.value_or(bytes);
    return present ? std::nullopt : std::optional(bytes);
  }));
  return standing;
}

Status swap_bytes(Context& context, const ObjectAddress& address, const DecideBytes& decide) {
  std::vector<std::string> doubted;
  std::optional<Error> doubt;
  std::string doubted_version;  // That the last write in doubt would replace.
  for (int attempt = 0; attempt < most_lost_races; ++attempt) {
    Result<std::optional<StoredBytes>> read = get_bytes(context, address);
    if (!read) return doubt ? in_doubt(*doubt) : Failure(read.error());
    const std::optional<StoredBytes>& present = *read;
    for (const std::string& bytes : doubted) {
      if (present && present->bytes == bytes) return {};
    }
    if (doubt && doubted.size() == most_doubts) return in_doubt(*doubt);

    const std::string version = present ? present->version : "";
    Result<std::optional<std::string>> decided =
        decide(present ? std::optional(present->bytes) : std::nullopt);
    // Whatever has changed the caller's mind, its earlier write can still land.
    if ((!decided || !*decided) && doubt && version == doubted_version) return in_doubt(*doubt);
    std::optional<std::string> next = TRY(std::move(decided));
    if (!next) return {};
    const Result<StoredBytes> written = put_over(context, address, present, *next);
    if (written) return {};
    if (failed_with(written, Code::forbidden)) return Failure(written.error());
    if (failed_with(written, Code::conflict)) continue;
    doubt = written.error();
    doubted_version = version;
    doubted.push_back(std::move(*next));
  }
  return waiting(Code::conflict, "{} keeps changing under other writers", address.key);
}

}  // namespace rehome
