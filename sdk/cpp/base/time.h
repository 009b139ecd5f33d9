// Points in time and durations, and how people write them.
#pragma once

#include <chrono>
#include <compare>
#include <ctime>
#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

using Duration = std::chrono::milliseconds;
using namespace std::chrono_literals;

// A wall-clock time. It orders nothing that a promise rests on.
struct Time {
  int64_t unix_ms = 0;

  static Time now();
  static Time of(const timespec& moment) { return {moment.tv_sec * 1000 + moment.tv_nsec / 1'000'000}; }
  // RFC 3339 in UTC, as "2026-01-01T00:00:00Z" with or without milliseconds.
  static Result<Time> parse(std::string_view written);
  std::string str() const;

  auto operator<=>(const Time&) const = default;
  Time operator+(Duration later) const { return {unix_ms + later.count()}; }
  Duration operator-(Time earlier) const { return Duration(unix_ms - earlier.unix_ms); }
};

// A point on this process's monotonic clock.
class Deadline {
 public:
  // One that has passed.
  Deadline() = default;
  // One that is over a century away is taken to be just that far.
  explicit Deadline(Duration from_now);

  // Never negative.
  Duration left() const;
  bool passed() const { return left() == 0ms; }

 private:
  std::chrono::steady_clock::time_point at_;
};

class Stopwatch {
 public:
  Duration elapsed() const {
    return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began_);
  }

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

// "250ms", "30s", "1.5h", "1h30m", "7d", or "0".
Result<Duration> parse_duration(std::string_view written);
std::string format_duration(Duration duration);

}  // namespace rehome
