// One S3 store, and what this process has learnt about it.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include "plugins/stores/store-s3/objects.h"
#include "plugins/stores/store-s3/probe.h"
#include "sdk/cpp/base/time.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::s3 {

// Any thread may use it.
class RecentVersions {
 public:
  // An empty version: the key is absent.
  void note(const std::string& key, const std::string& version) {
    const std::lock_guard lock(mutex_);
    if (seen_.size() >= most) seen_.clear();
    seen_[key] = {version, Deadline(recent)};
  }

  bool has(const std::string& key, const std::string& version) const {
    const std::lock_guard lock(mutex_);
    const auto found = seen_.find(key);
    return found != seen_.end() && found->second.version == version && !found->second.fresh.passed();
  }

 private:
  static constexpr Duration recent = 3s;
  static constexpr size_t most = 1024;

  struct Seen {
    std::string version;
    Deadline fresh;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Seen> seen_;
};

// Changes come in bursts, so it asks often after one, and ever less often while all is quiet. Any thread may
// use it.
class Poller {
 public:
  Result<Sighting> wait(Context& context, Bucket& bucket, const WaitRequest& request);

 private:
  using Clock = std::chrono::steady_clock;
  struct Seen {
    std::string version;
    Clock::time_point since;
  };
  // For a serial that has the mark of write_limit.h: its version, and a count that rises for a while.
  std::string version_to_show(const Sighting& seen);
  Duration interval_for(const WaitRequest& request);

  std::mutex mutex_;
  std::map<std::string, Seen> seen_;
  std::string limited_serial_;  // The last version that had that mark.
  Stopwatch since_limited_serial_;
};

// Any thread may use it.
class Store {
 public:
  Store(Location location, const Access& access) : bucket_(std::move(location), access) {}

  Bucket& bucket() { return bucket_; }
  Result<StoreFindings> probe(Context& context, Purpose purpose);
  // A server may ignore a condition without a word, so none is relied on before a probe in this process has
  // seen it work. Code::forbidden when it has seen one fail.
  Result<std::string> put(Context& context, const PutRequest& request, const Payload& payload);
  Status remove(Context& context, const std::string& key);
  // Both give the version, which is empty for an absent object.
  Result<std::string> get(Context& context, const std::string& key, const Streams& output);
  Result<std::string> wait(Context& context, const WaitRequest& request, const Streams& output);

 private:
  Result<Conduct> remember(Result<Conduct> conduct);
  Result<Conduct> known_conduct(Context& context);

  Bucket bucket_;
  Poller poller_;
  RecentVersions recent_;
  std::mutex mutex_;
  std::optional<Conduct> conduct_;
  std::atomic<bool> has_noted_versions_ = false;
};

}  // namespace rehome::s3
