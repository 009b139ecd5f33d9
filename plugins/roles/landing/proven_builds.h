// The builds that have lately passed a live move's probe on this box. A drain's sleeping instances land
// without a probe of their own if their build is among them.
#pragma once

#include <map>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"
#include "sdk/cpp/types/names.h"

namespace rehome::landing {

// Thread-safe. It is kept only in memory, so an agent that restarts proves each build again.
class ProvenBuilds {
 public:
  // `wiring` is RoleRequest::wiring, which changes with the app's config. `build` is empty for an app that
  // names none.
  bool has(const AppName& app, const std::string& build, int64_t wiring) const {
    const Lock lock(mutex_);
    const auto proof = proofs_.find({app, build});
    return proof != proofs_.end() && proof->second.wiring == wiring && !proof->second.until.passed();
  }

  void add(const AppName& app, const std::string& build, int64_t wiring) {
    const Lock lock(mutex_);
    proofs_.insert_or_assign({app, build}, Proof{wiring, Deadline(proof_lasts)});
  }

  void remove(const AppName& app, const std::string& build) {
    const Lock lock(mutex_);
    proofs_.erase({app, build});
  }

 private:
  // The program, or something that it needs, may change without rehome's knowledge.
  static constexpr Duration proof_lasts = 10min;

  struct Proof {
    int64_t wiring = 0;
    Deadline until;
  };

  mutable Mutex mutex_;
  std::map<std::pair<AppName, std::string>, Proof> proofs_ GUARDED_BY(mutex_);
};

}  // namespace rehome::landing
