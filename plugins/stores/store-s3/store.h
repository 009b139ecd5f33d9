// One S3 store, with what this process has learned about it. plugin.cpp keeps one for each URL, and passes
// the store hooks on to it.
#pragma once

#include <map>

#include "plugins/stores/store-s3/probe.h"

namespace rehome::s3 {

// The versions that this process has seen in the last few seconds. Any thread may use it.
class RecentVersions {
 public:
  // An empty version means that the key is absent.
  void note(const std::string& key, const std::string& version);
  bool has(const std::string& key, const std::string& version) const;

 private:
  struct Seen {
    std::string version;
    Deadline fresh;
  };

  mutable Mutex mutex_;
  std::map<std::string, Seen> seen_ GUARDED_BY(mutex_);
};

// Waits for an object to change by polling, since S3 cannot announce a change. Changes come in bursts, so it
// polls often after one, and less and less often while nothing changes. Any thread may use it.
class Poller {
 public:
  // Returns when the version differs from the request's, or else at the request's timeout.
  Result<ObjectState> wait(Context& context, Bucket& bucket, const WaitRequest& request);

 private:
  using Clock = std::chrono::steady_clock;
  struct Seen {
    std::string version;
    Clock::time_point since;
  };
  // Returns the version of `serial` to report. If its mark has limited_mark_prefix, this adds a counter that
  // rises until the object can be written again.
  std::string version_to_show(const ObjectState& seen);
  Duration interval_for(const WaitRequest& request);

  Mutex mutex_;
  std::map<std::string, Seen> seen_ GUARDED_BY(mutex_);
  std::string limited_serial_ GUARDED_BY(mutex_);  // The last version whose mark had that prefix.
  Stopwatch since_limited_serial_ GUARDED_BY(mutex_);
};

// Implements the hooks of sdk/cpp/hooks/store.h, whose contracts apply. Any thread may use it.
class Store {
 public:
  Store(Location location, const Access& access) : bucket_(std::move(location), access) {}

  Bucket& bucket() { return bucket_; }
  Result<StoreFindings> probe(Context& context, Purpose purpose);
  // A server may silently ignore a condition, so the first conditional write of a process runs a probe. Fails
  // with Code::forbidden if the probe found a broken condition.
  Result<std::string> put(Context& context, const PutRequest& request, const Payload& payload);
  Status remove(Context& context, const std::string& key);
  // Both return the version, which is empty for an absent object.
  Result<std::string> get(Context& context, const std::string& key, const Streams& output);
  Result<std::string> wait(Context& context, const WaitRequest& request, const Streams& output);

 private:
  Result<ServerTraits> remember(Result<ServerTraits> traits);
  Result<ServerTraits> known_traits(Context& context);

  Bucket bucket_;
  Poller poller_;
  RecentVersions recent_;
  Mutex mutex_;
  std::optional<ServerTraits> traits_ GUARDED_BY(mutex_);
  std::atomic<bool> has_noted_versions_ = false;
};

}  // namespace rehome::s3
