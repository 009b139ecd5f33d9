#include "core/wiring/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "sdk/support/encoding.h"

namespace rehome {
namespace {

spdlog::level::level_enum spdlog_level(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(static_cast<size_t>(level));
}

}  // namespace

Log::Log(Level least, std::shared_ptr<const Secrets> secrets)
    : least_(least),
      secrets_(std::move(secrets)),
      logger_(std::make_shared<spdlog::logger>("rehome", std::make_shared<spdlog::sinks::stderr_sink_mt>())) {
  logger_->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  logger_->set_level(spdlog::level::trace);
}

void Log::write(Level level, std::string_view message) {
  if (level < least_) return;
  if (level >= Level::warning && was_just_written(message)) return;
  logger_->log(spdlog_level(level), spdlog::string_view_t(escape_controls(secrets_->redact(message))));
}

void Log::trace(std::string_view message) {
  logger_->log(spdlog::level::trace, spdlog::string_view_t(escape_controls(secrets_->redact(message))));
}

bool Log::was_just_written(std::string_view message) {
  const std::lock_guard lock(mutex_);
  std::erase_if(quiet_until_, [](const auto& entry) { return entry.second.passed(); });
  return !quiet_until_.try_emplace(std::string(message), Deadline(1min)).second;
}

}  // namespace rehome
