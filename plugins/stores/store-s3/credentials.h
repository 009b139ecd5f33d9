// Finds the keys that S3 requests are signed with: in the config, the environment, an AWS profile, a
// credential_process or the machine's role. Each Bucket has one CredentialCache.
#pragma once

#include <atomic>
#include <mutex>

#include "plugins/stores/store-s3/settings.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::s3 {

struct Credentials {
  std::string id;
  std::string secret;
  std::string token;
  std::string origin;  // Where they came from, for messages, such as "the environment".
  std::optional<Time> expiry;
};

// Caches the keys of one source, and fetches them again before they expire. Any thread may use it.
class CredentialCache {
 public:
  explicit CredentialCache(KeySource source) : source_(std::move(source)) {}

  // Returns the keys, and fetches them first if that is due. If a renewal fails, it logs that and returns the
  // old keys, unless the server has rejected those. No error quotes a key.
  Result<Credentials> current(const Context& context);
  // Notes that the server has rejected the keys, so that their source is soon asked again.
  void note_rejection() { was_rejected_ = true; }

 private:
  std::optional<Credentials> unexpired();

  KeySource source_;
  // Held during a fetch. It guards `fresh_until_` and `rest_until_`.
  std::timed_mutex mutex_;
  // Writing `kept_` takes both mutexes, and reading it takes either, which GUARDED_BY cannot express.
  Mutex kept_mutex_;
  std::optional<Credentials> kept_;
  Deadline fresh_until_;
  Deadline rest_until_;  // The source is not asked again before this.
  std::atomic<bool> was_rejected_ = false;
};

}  // namespace rehome::s3
