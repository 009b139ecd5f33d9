// The process's log, on standard error.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/wiring/secrets.h"
#include "sdk/model/context.h"

namespace spdlog {
class logger;
}

namespace rehome {

// Any thread may write. A warning or error that keeps coming is written once a minute.
class Log {
 public:
  explicit Log(Level least, std::shared_ptr<const Secrets> secrets = std::make_shared<Secrets>());
  void write(Level level, std::string_view message);
  // Whatever the least level is.
  void trace(std::string_view message);

 private:
  bool was_just_written(std::string_view message);

  Level least_;
  std::shared_ptr<const Secrets> secrets_;
  std::shared_ptr<spdlog::logger> logger_;
  std::mutex mutex_;
  std::map<std::string, Deadline, std::less<>> quiet_until_;
};

}  // namespace rehome
