#include "sdk/cpp/base/time.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

namespace rehome {
namespace {

struct Unit {
  std::string_view name;
  int64_t ms;
};
constexpr std::array units{Unit{"d", 86'400'000}, Unit{"h", 3'600'000}, Unit{"m", 60'000}, Unit{"s", 1000},
                           Unit{"ms", 1}};
constexpr double longest_ms = 100.0 * 365 * 86'400'000;

std::string_view take_prefix(std::string_view& rest, std::string_view characters) {
  const std::string_view prefix = rest.substr(0, rest.find_first_not_of(characters));
  rest.remove_prefix(prefix.size());
  return prefix;
}

// Removes one term, such as "1.5h", from the start of `rest`, and returns it in milliseconds.
std::optional<double> take_term(std::string_view& rest) {
  const std::string_view number = take_prefix(rest, "0123456789.");
  take_prefix(rest, " ");
  const std::string_view name = take_prefix(rest, "dhms");
  take_prefix(rest, " ");
  double amount = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), amount);
  if (error != std::errc() || end != number.end()) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.name == name) return amount * static_cast<double>(unit.ms);
  }
  return std::nullopt;
}

}  // namespace

Time Time::now() {
  return {std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count()};
}

Result<Time> Time::parse(std::string_view written) {
  const std::string terminated(written);
  std::tm parts{};
  const char* end = ::strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  std::string_view rest = end != nullptr ? end : "";
  int64_t ms = 0;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    ms = std::stoi((std::string(take_prefix(rest, "0123456789")) + "000").substr(0, 3));
  }
  if (rest != "Z") return failure(Code::invalid, "it is not a time such as 2026-01-01T00:00:00Z");
  return Time{::timegm(&parts) * 1000 + ms};
}

std::string Time::str() const {
  const std::time_t seconds = unix_ms / 1000;
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  return text("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
              parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, unix_ms % 1000);
}

// The clock counts nanoseconds, of which 64 bits hold under three centuries.
Deadline::Deadline(Duration from_now)
    : at_(std::chrono::steady_clock::now() + std::clamp(from_now, 0ms, Duration(std::llround(longest_ms)))) {}

Duration Deadline::left() const {
  return std::max(0ms, std::chrono::ceil<Duration>(at_ - std::chrono::steady_clock::now()));
}

Result<Duration> parse_duration(std::string_view written) {
  std::string_view rest = trim(written);
  if (rest == "0") return 0ms;
  double total = 0;
  do {
    const std::optional<double> term = take_term(rest);
    if (!term || total + *term > longest_ms) {
      return failure(Code::invalid, "'{}' is not a duration such as 500ms, 30s, 5m, 2h or 7d", written);
    }
    total += *term;
  } while (!rest.empty());
  return Duration(std::llround(total));
}

std::string format_duration(Duration duration) {
  std::string written;
  int64_t rest = duration.count();
  for (const Unit& unit : units) {
    if (rest >= unit.ms) written += text("{}{}", rest / unit.ms, unit.name);
    rest %= unit.ms;
  }
  return written.empty() ? "0s" : written;
}

}  // namespace rehome
