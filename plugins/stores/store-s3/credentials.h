// The keys that requests are signed with.
#pragma once

#include <atomic>
#include <mutex>

#include <map>
#include <string>
#include "plugins/stores/store-s3/settings.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::s3 {

// By their names in lower case.
using Properties = std::map<std::string, std::string>;

// What the file says under [NAME] and [profile NAME]; nothing if it is absent. An error gives the number of
// a line and never its text.
Result<Properties> read_profile(const Path& file, const std::string& name);

struct Credentials {
  std::string id;
  std::string secret;
  std::string token;
  std::string origin;  // For messages, such as "the environment".
  std::optional<Time> expiry;
};

// Keeps a source's keys, and fetches them again before they expire. Any thread may use it.
class KeyRing {
 public:
  explicit KeyRing(KeySource source) : source_(std::move(source)) {}

  Result<Credentials> current(const Context& context);
  // Says that the store has refused them, so that their source is soon asked again.
  void doubt() { doubted_ = true; }

 private:
  std::optional<Credentials> unexpired();

  KeySource source_;
  std::timed_mutex mutex_;
  std::mutex kept_mutex_;  // Changing `kept_` takes both, and reading it either.
  std::optional<Credentials> kept_;
  Deadline fresh_until_;
  Deadline rest_until_;
  std::atomic<bool> doubted_ = false;
};

}  // namespace rehome::s3
