#include "core/host/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "sdk/cpp/base/encoding.h"

namespace rehome {
Log::Log(Level least, LogFormat format, std::shared_ptr<const Secrets> secrets)
    : least_(least),
      format_(format),
      secrets_(std::move(secrets)),
      logger_(std::make_shared<spdlog::logger>("rehome", std::make_shared<spdlog::sinks::stderr_sink_mt>())) {
  logger_->set_pattern(
      format == LogFormat::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ",%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %v",
      spdlog::pattern_time_type::utc);
}

void Log::write(Level level, std::string_view message) {
  if (level < least_) return;
  if (level >= Level::warning && was_just_written(message)) return;
  put(name_of(level), message);
}

void Log::trace(std::string_view message) { put("trace", message); }

void Log::put(std::string_view level, std::string_view message) {
  const std::string safe = escape_controls(secrets_->redact(message));
  const std::string line = format_ == LogFormat::json
                               ? text(R"("level":"{}","message":{})", level, to_json(Value::string(safe)))
                               : text("{}: {}", level, safe);
  logger_->log(spdlog::level::info, spdlog::string_view_t(line));
}

bool Log::was_just_written(std::string_view message) {
  const Lock lock(mutex_);
  std::erase_if(quiet_until_, [](const auto& entry) { return entry.second.passed(); });
  return !quiet_until_.try_emplace(std::string(message), Deadline(1min)).second;
}

}  // namespace rehome
