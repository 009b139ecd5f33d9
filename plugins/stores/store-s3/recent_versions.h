// The versions that this process has seen under their keys in the last moments.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sdk/cpp/base/time.h"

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

}  // namespace rehome::s3
