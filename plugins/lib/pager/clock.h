// Times and durations, as configs, pages and services spell them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace rehome::pager {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

Time now();

// Such as 500ms, 10s, 1m30s or 1.5h, up to ten years.
std::optional<Duration> parse_duration(std::string_view written);

// RFC 3339 in UTC: 2026-01-01T00:00:00.000Z. The fraction may be left out.
std::optional<Time> parse_time(const std::string& written);
std::string format_time(Time time);

// Any of HTTP's three forms.
std::optional<Time> parse_http_date(const std::string& written);
// Thu, 01 Jan 2026 00:00:00 +0000
std::string format_mail_date(Time time);

}  // namespace rehome::pager
