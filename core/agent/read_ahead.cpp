#include "core/agent/read_ahead.h"

#include "sdk/cpp/hooks/seams.h"

namespace rehome {
namespace {

// Each has a thread, and stays in memory until the pass ends.
constexpr size_t most_fetches = 16;

Result<Value> replay(const std::string& key, const std::optional<StoredBytes>& stored,
                     const Streams& streams) {
  if (!stored) return failure(Code::not_found, "the store has no {}", key);
  if (streams.write) TRY(streams.write(stored->bytes));
  return encode(ObjectVersion{stored->version});
}

}  // namespace

void ReadAhead::begin(const ObjectAddress& address) {
  const std::lock_guard lock(mutex_);
  const Address wanted{address.store, address.key};
  if (fetches_.size() >= most_fetches || fetches_.contains(wanted)) return;
  fetches_[wanted] =
      std::async(std::launch::async, [this, address] { return get_bytes(fetching_, address); });
}

std::optional<ReadAhead::Fetch> ReadAhead::find(const Address& address, bool forget) {
  const std::lock_guard lock(mutex_);
  const auto found = fetches_.find(address);
  if (found == fetches_.end()) return std::nullopt;
  const Fetch fetch = found->second;
  if (forget) fetches_.erase(found);
  return fetch;
}

HookReply ReadAhead::take(const Task& /*caller*/, std::string_view hook, const Value& args,
                          const Streams& streams, const Forward& forward) {
  if (hook == hooks::read_ahead.name) {
    for (const ObjectAddress& address : decode<WantedObjects>(args).value_or(WantedObjects()).objects)
      begin(address);
  }
  const bool writes = hook == hooks::store_put.name || hook == hooks::store_remove.name;
  if (!writes && hook != hooks::store_get.name) return forward(streams);
  const Address address{args["store"].as_string(), args["key"].as_string()};
  const std::optional<Fetch> fetch = find(address, writes);
  if (!fetch || !fetch->get() || writes || fetching_.stubbed_answers() > 0) return forward(streams);
  // A caller that asks again for an absent object is waiting for it to appear.
  if (!*fetch->get()) find(address, true);
  return {replay(address.second, *fetch->get(), streams)};
}

}  // namespace rehome
