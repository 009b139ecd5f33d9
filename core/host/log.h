// The log of the agent or of a command, written to standard error. Each Wiring owns one, and Task::log writes
// to it.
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

// Every message has its secrets redacted and its control characters escaped. Thread-safe.
class Log {
 public:
  Log(Level least, LogFormat format, std::shared_ptr<const Secrets> secrets);
  // Logs a message unless its level is below `least`. A warning or an error that keeps repeating is logged
  // once a minute.
  void write(Level level, std::string_view message);
  // Logs a line for the `trace:` setting, regardless of the log level.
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
