// Cron expressions: their syntax, and the times that they name in a time zone. docs/apps.md has both for
// users.
#pragma once

#include <bitset>

#include "sdk/cpp/base/time.h"

namespace rehome {

// The zone of a cron timer that names none. It needs no zone files, so it means the same on every box.
constexpr const char* default_time_zone = "UTC";

// Fails with Code::invalid if `name` is not written like an IANA name, and with Code::not_found if this box
// does not have that zone.
Status check_time_zone(const std::string& name);

class CronSchedule {
 public:
  // Fails with Code::invalid if the expression is malformed, or names no day that exists.
  static Result<CronSchedule> parse(std::string_view expression);

  // Returns the expression with one space between its fields.
  const std::string& str() const { return expression_; }

  // Returns the first time later than `after` that the schedule names. A time of day that a change of the
  // clocks skips comes at that change, and one that it repeats comes only the first time. A schedule for
  // every hour of the day just follows the clock, so that it keeps its rhythm. Fails as check_time_zone does.
  Result<Time> next(Time after, const std::string& time_zone) const;

 private:
  using Values = std::bitset<60>;

  bool has_day(int month, int day, int weekday) const;
  bool has_any_day() const;

  std::string expression_;
  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;  // Sunday is 0.
  // Neither field for the day begins with a star. As in crontab(5), a day then has to match only one of them.
  bool takes_either_day_ = false;
};

}  // namespace rehome
