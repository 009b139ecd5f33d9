// A plugin that runs in a helper process, which is replaced when it is lost.
#pragma once

#include <atomic>

#include "core/host/description.h"
#include "core/host/helper_process.h"
#include "core/host/library.h"
#include "core/host/log.h"
#include "core/host/retry_pace.h"

namespace rehome {

// Each helper loads the same bytes, and is started with the same setup.
class Isolated {
 public:
  // `log` takes what the plugin says when it stops.
  Isolated(const std::string& name, Path plugin_dir, Variables environment, std::shared_ptr<Library> library,
           std::shared_ptr<Log> log);
  Isolated(const Isolated&) = delete;
  Isolated& operator=(const Isolated&) = delete;
  // Stops the plugin, and gives it two seconds for that.
  ~Isolated();

  // One thread takes these three in order, and may give up between them.
  Result<Description> load(const Services& services);
  Result<FittedConfig> fit(const Services& services, const ResolvedConfig& config);
  Status start(const Services& services, Value setup);

  // From any thread, once it has started. Calls take turns.
  Result<Value> call(const Services& services, const char* hook, const Value& args, const Streams& streams);
  // Whether its last call lost it its helper.
  bool is_down() const { return down_; }

 private:
  Status revive(const Services& services);

  std::string subject_;
  Path plugin_dir_;
  Variables environment_;
  std::shared_ptr<Library> library_;
  std::shared_ptr<Log> log_;
  std::optional<Value> setup_;
  std::timed_mutex turn_;
  std::unique_ptr<HelperProcess> helper_;
  RetryPace pace_;
  std::atomic<bool> down_ = false;
};

}  // namespace rehome
