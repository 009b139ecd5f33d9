// Wall-clock times, monotonic deadlines and durations, with their text forms. Used throughout the project.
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

// A wall-clock time, to the millisecond. Clocks jump and differ between boxes, so none of rehome's guarantees
// may depend on the order of two such times.
struct Time {
  int64_t unix_ms = 0;

  static Time now();
  static Time of(const timespec& moment) { return {moment.tv_sec * 1000 + moment.tv_nsec / 1'000'000}; }
  // Parses RFC 3339 in UTC, such as "2026-01-01T00:00:00Z", with or without a fraction of a second. Fails
  // with Code::invalid.
  static Result<Time> parse(std::string_view written);
  // Returns the form "2026-01-01T00:00:00.000Z".
  std::string str() const;

  auto operator<=>(const Time&) const = default;
  Time operator+(Duration later) const { return {unix_ms + later.count()}; }
  Time operator-(Duration earlier) const { return {unix_ms - earlier.count()}; }
  Duration operator-(Time earlier) const { return Duration(unix_ms - earlier.unix_ms); }
};

// A point on the monotonic clock, which setting the wall clock does not affect.
class Deadline {
 public:
  // Makes a deadline that has already passed.
  Deadline() = default;
  // A negative duration counts as zero, and one of over a century as a century.
  explicit Deadline(Duration from_now);

  // Rounds up to a millisecond, and is never negative.
  Duration left() const;
  bool passed() const { return left() == 0ms; }

 private:
  std::chrono::steady_clock::time_point at_;
};

// Measures the time since its construction, on the monotonic clock.
class Stopwatch {
 public:
  Duration elapsed() const {
    return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began_);
  }

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

// Parses a duration of up to a century, such as "250ms", "30s", "1.5h", "1h30m", "7d" or "0". Fails with
// Code::invalid, and the error quotes the text.
Result<Duration> parse_duration(std::string_view written);
// Returns a form that parse_duration accepts, such as "1h30m" or "0s".
std::string format_duration(Duration duration);

}  // namespace rehome
