#include "core/agent/throttle.h"

#include <thread>

#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

constexpr Duration look_interval = 20ms;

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

}  // namespace

HookReply Throttle::take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                         const Forward& forward) {
  const bool moves_bytes = hook == hooks::store_put.name || hook == hooks::store_get.name;
  const std::string_view key = args["key"].as_string();
  if (!moves_bytes || !key.starts_with(keys::lanes)) return forward(streams);
  const Clock::time_point began = Clock::now();
  int64_t bytes = 0;
  HookReply reply = forward(counted(streams, bytes));
  pay(caller, std::string(split(key, '/').at(1)), bytes, began);
  return reply;
}

void Throttle::spare(const HostName& host, bool is_spared) {
  const std::lock_guard lock(mutex_);
  if (is_spared) {
    spared_.insert(host.str());
  } else {
    spared_.erase(host.str());
  }
}

int64_t Throttle::limit_for(const std::string& host) {
  const int64_t limit = switchboard_.current()->config().moves.bandwidth;
  const std::lock_guard lock(mutex_);
  return spared_.contains(host) ? 0 : limit;
}

void Throttle::pay(const Task& caller, const std::string& host, int64_t bytes, Clock::time_point began) {
  const int64_t rate = limit_for(host);
  if (rate == 0) return;
  const std::chrono::duration<double> cost(static_cast<double>(bytes) / static_cast<double>(rate));
  std::unique_lock lock(mutex_);
  if (std::exchange(paid_under_, rate) != rate) paid_until_ = began;
  paid_until_ = std::max(paid_until_, began) + std::chrono::duration_cast<Clock::duration>(cost);
  const Clock::time_point until = paid_until_;
  lock.unlock();
  while (Clock::now() < until && caller.carry_on() && limit_for(host) == rate)
    std::this_thread::sleep_until(std::min(until, Clock::now() + look_interval));
}

}  // namespace rehome
