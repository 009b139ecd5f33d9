// The process's log, on standard error.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/config/config.h"
#include "core/host/secrets.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/context.h"

namespace spdlog {
class logger;
}

namespace rehome {

// Any thread may write. A warning or error that keeps coming is written once a minute.
class Log {
 public:
  Log(Level least, LogFormat format, std::shared_ptr<const Secrets> secrets);
  void write(Level level, std::string_view message);
  // Whatever the least level is.
  void trace(std::string_view message);

 private:
  bool was_just_written(std::string_view message);
  void put(std::string_view level, std::string_view message);

  Level least_;
  LogFormat format_;
  std::shared_ptr<const Secrets> secrets_;
  std::shared_ptr<spdlog::logger> logger_;
  Mutex mutex_;
  std::map<std::string, Deadline, std::less<>> quiet_until_ GUARDED_BY(mutex_);
};

}  // namespace rehome
