// One S3 store, and what this process has learnt about it.
#pragma once

#include "plugins/stores/store-s3/polling.h"
#include "plugins/stores/store-s3/probe.h"
#include "plugins/stores/store-s3/recent_versions.h"

namespace rehome::s3 {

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
