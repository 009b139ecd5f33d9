#include "core/agent/store_interceptors.h"

#include <thread>

#include "sdk/cpp/hooks/seams.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lane_keys.h"

namespace rehome {
namespace {

constexpr Duration recheck_interval = 20ms;

Streams counted(const Streams& streams, int64_t& bytes) {
  Streams counting;
  if (streams.read) {
    counting.read = [&](std::span<char> buffer) {
      Result<size_t> count = streams.read(buffer);
      bytes += static_cast<int64_t>(count.value_or(0));
      return count;
    };
  }
  if (streams.write) {
    counting.write = [&](std::string_view more) {
      bytes += std::ssize(more);
      return streams.write(more);
    };
  }
  return counting;
}

// Each fetch has a thread, and its object stays in memory until the pass ends.
constexpr size_t most_fetches = 16;

Result<Value> replay(const std::string& key, const std::optional<StoredBytes>& stored,
                     const Streams& streams) {
  if (!stored) return failure(Code::not_found, "the store has no {}", key);
  if (streams.write) TRY(streams.write(stored->bytes));
  return encode(ObjectVersion{stored->version});
}

}  // namespace

HookReply Throttle::take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                         const Forward& forward) {
  const bool moves_bytes = hook == hooks::store_put.name || hook == hooks::store_get.name;
  const std::string_view key = args["key"].as_string();
  if (!moves_bytes || !keys::is_in_lane(key)) return forward(streams);
  const Clock::time_point began = Clock::now();
  int64_t bytes = 0;
  HookReply reply = forward(counted(streams, bytes));
  wait_for_bandwidth(caller, std::string(split(key, '/').at(1)), bytes, began);
  return reply;
}

void Throttle::set_exempt(const HostName& host, bool is_exempt) {
  const Lock lock(mutex_);
  if (is_exempt) {
    exempt_.insert(host.str());
  } else {
    exempt_.erase(host.str());
  }
}

int64_t Throttle::limit_for(const std::string& host) {
  const int64_t limit = wiring_.current()->config().moves.bandwidth;
  const Lock lock(mutex_);
  return exempt_.contains(host) ? 0 : limit;
}

void Throttle::wait_for_bandwidth(const Task& caller, const std::string& host, int64_t bytes,
                                  Clock::time_point began) {
  const int64_t rate = limit_for(host);
  if (rate == 0) return;
  const std::chrono::duration<double> cost(static_cast<double>(bytes) / static_cast<double>(rate));
  Lock lock(mutex_);
  if (std::exchange(last_limit_, rate) != rate) busy_until_ = began;
  busy_until_ = std::max(busy_until_, began) + std::chrono::duration_cast<Clock::duration>(cost);
  const Clock::time_point until = busy_until_;
  lock.unlock();
  while (Clock::now() < until && caller.check_not_cancelled() && limit_for(host) == rate)
    std::this_thread::sleep_until(std::min(until, Clock::now() + recheck_interval));
}

void ReadAhead::begin(const ObjectAddress& address) {
  const Lock lock(mutex_);
  const Address wanted{address.store, address.key};
  if (fetches_.size() >= most_fetches || fetches_.contains(wanted)) return;
  fetches_[wanted] =
      std::async(std::launch::async, [this, address] { return get_bytes(fetching_, address); });
}

std::optional<ReadAhead::Fetch> ReadAhead::find(const Address& address, bool forget) {
  const Lock lock(mutex_);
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
