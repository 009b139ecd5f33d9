#include "sdk/internal/schedule/cron.h"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/os/files.h"

namespace rehome {
namespace {

constexpr size_t longest_expression = 500;
constexpr int hours_in_a_day = 24;
constexpr int sunday = 7;  // It may also be written as 0.

struct CronField {
  const char* noun;
  int lowest;
  int highest;
  std::string_view names;  // For the values from `lowest` on, with a space between them.
};

constexpr std::array cron_fields{
    CronField{"minute", 0, 59, ""}, CronField{"hour", 0, 23, ""}, CronField{"day of the month", 1, 31, ""},
    CronField{"month", 1, 12,
              "january february march april may june july august september october november december"},
    CronField{"day of the week", 0, sunday, "sunday monday tuesday wednesday thursday friday saturday"}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> cron_shorthands{
    {{"@hourly", "0 * * * *"},
     {"@daily", "0 0 * * *"},
     {"@midnight", "0 0 * * *"},
     {"@weekly", "0 0 * * 0"},
     {"@monthly", "0 0 1 * *"},
     {"@yearly", "0 0 1 1 *"},
     {"@annually", "0 0 1 1 *"}}};

Result<int> parse_value(std::string_view written, const CronField& field) {
  if (const auto number = parse_digits(written);
      number && *number >= field.lowest && *number <= field.highest)
    return static_cast<int>(*number);
  int value = field.lowest;
  for (const std::string_view name : split(field.names, ' ')) {
    if (!name.empty() && (written == name || written == name.substr(0, 3))) return value;
    ++value;
  }
  return failure(Code::invalid, "'{}' is no {}; use {} to {}{}", escape_controls(written), field.noun,
                 field.lowest, field.highest,
                 field.names.empty() ? "" : text(", or a name such as {}", field.names.substr(0, 3)));
}

// Adds the values of one item of a list: a value, a range or a star, each with or without a step.
Status add_item(std::string_view item, const CronField& field, std::bitset<60>& values) {
  const size_t slash = item.find('/');
  const bool has_step = slash != std::string_view::npos;
  const int64_t step = has_step ? parse_digits(item.substr(slash + 1)).value_or(0) : 1;
  if (const int longest = field.highest - field.lowest + 1; step < 1 || step > longest) {
    return failure(Code::invalid,
                   "the step in '{}' must be 1 to {}, since it counts only within the {} field",
                   escape_controls(item), longest, field.noun);
  }
  const std::string_view range = item.substr(0, slash);
  const size_t dash = range.find('-');
  int first = field.lowest;
  int last = field.highest;
  if (range != "*") first = TRY(parse_value(range.substr(0, dash), field));
  if (dash != std::string_view::npos) {
    last = TRY(parse_value(range.substr(dash + 1), field));
  } else if (range != "*" && !has_step) {
    last = first;
  }
  if (field.highest == sunday && last == 0 && first > 0) last = sunday;
  if (last < first)
    return failure(Code::invalid, "the range '{}' runs backwards; write it as a list of two ranges", range);
  for (int64_t value = first; value <= last; value += step) values.set(static_cast<size_t>(value));
  return {};
}

Result<std::bitset<60>> parse_field(std::string_view written, const CronField& field) {
  std::bitset<60> values;
  for (const std::string_view item : split(written, ',')) TRY(add_item(item, field, values));
  return values;
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words = split(line, ' ');
  std::erase(words, "");
  return words;
}

// The library also takes paths and "localtime", which mean something else on each box.
bool is_iana_name(std::string_view name) {
  constexpr size_t longest_name = 64;
  return name.size() <= longest_name && std::ranges::all_of(split(name, '/'), [](std::string_view part) {
           return is_alphanumeric(part, "_-+") && part[0] >= 'A' && part[0] <= 'Z';
         });
}

Result<absl::TimeZone> load_time_zone(const std::string& name) {
  if (name == default_time_zone) return absl::UTCTimeZone();
  if (!is_iana_name(name)) {
    return failure(Code::invalid, "'{}' is no time zone; use an IANA name such as Europe/Berlin, or UTC",
                   escape_controls(name));
  }
  // The library remembers a failure for good, so it is not asked for a zone that may yet be installed.
  const char* chosen = std::getenv("TZDIR");
  const Path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
  absl::TimeZone zone;
  if (is_present(folder / name).value_or(false) && absl::LoadTimeZone(name, &zone)) return zone;
  return failure(Code::not_found, "the time zone {} is not in {}; check its name, or install tzdata", name,
                 folder);
}

// Is given the local times of a schedule in ascending order, and finds the first firing after a moment.
class FiringSearch {
 public:
  FiringSearch(absl::TimeZone zone, Time after, bool follows_clock)
      : zone_(zone), after_(absl::FromUnixMillis(after.unix_ms)), follows_clock_(follows_clock) {}

  // A local time that is past may come again when the clocks go back, which they do by less than this.
  absl::CivilHour first_hour() const { return absl::ToCivilHour(after_, zone_) - 3; }

  // Returns the firing, once no later local time could come before it.
  std::optional<Time> consider(absl::CivilMinute local) {
    const absl::TimeZone::TimeInfo moments = zone_.At(local);
    const bool is_skipped = moments.kind == absl::TimeZone::TimeInfo::SKIPPED;
    if (is_skipped && follows_clock_) return std::nullopt;
    if (const absl::Time first = is_skipped ? moments.trans : moments.pre; first > after_)
      return Time{absl::ToUnixMillis(std::min(first, repetition_))};
    if (follows_clock_ && moments.post > after_) repetition_ = std::min(repetition_, moments.post);
    return std::nullopt;
  }

 private:
  absl::TimeZone zone_;
  absl::Time after_;
  bool follows_clock_;
  absl::Time repetition_ = absl::InfiniteFuture();  // The first time that a past local time comes again.
};

}  // namespace

Status check_time_zone(const std::string& name) {
  TRY(load_time_zone(name));
  return {};
}

Result<CronSchedule> CronSchedule::parse(std::string_view expression) {
  if (expression.size() > longest_expression)
    return failure(Code::invalid, "a cron expression has at most {} characters", longest_expression);
  CronSchedule schedule;
  schedule.expression_ = join(words_of(replace_all(std::string(expression), "\t", " ")), " ");
  std::string plain = ascii_lower(schedule.expression_);
  for (const auto& [shorthand, meaning] : cron_shorthands) {
    if (plain == shorthand) plain = meaning;
  }
  const std::vector<std::string_view> words = words_of(plain);
  if (words.size() != cron_fields.size()) {
    return failure(Code::invalid,
                   "'{}' is no cron expression; write five fields in quotes, as in '30 2 * * mon-fri' "
                   "(minute, hour, day, month, weekday), or @hourly, @daily, @weekly, @monthly or @yearly",
                   escape_controls(expression));
  }
  const std::array all{&schedule.minutes_, &schedule.hours_, &schedule.days_, &schedule.months_,
                       &schedule.weekdays_};
  for (size_t i = 0; i < all.size(); ++i) *all.at(i) = TRY(parse_field(words[i], cron_fields.at(i)));
  if (schedule.weekdays_[sunday]) schedule.weekdays_.set(0);
  schedule.takes_either_day_ = !words[2].starts_with('*') && !words[4].starts_with('*');
  if (schedule.has_any_day()) return schedule;
  return failure(Code::invalid, "'{}' would never fire, since none of its months has such a day",
                 schedule.expression_);
}

bool CronSchedule::has_day(int month, int day, int weekday) const {
  const bool is_date = days_[static_cast<size_t>(day)];
  const bool is_weekday = weekdays_[static_cast<size_t>(weekday)];
  return months_[static_cast<size_t>(month)] &&
         (takes_either_day_ ? is_date || is_weekday : is_date && is_weekday);
}

// In time, each date of a leap year falls on each day of the week.
bool CronSchedule::has_any_day() const {
  for (absl::CivilDay day(2000, 1, 1); day.year() == 2000; ++day) {
    for (int weekday = 0; weekday < sunday; ++weekday) {
      if (has_day(day.month(), day.day(), weekday)) return true;
    }
  }
  return false;
}

Result<Time> CronSchedule::next(Time after, const std::string& time_zone) const {
  // The 29th of February can take 40 years to fall on the same day of the week again.
  constexpr int most_years = 41;
  FiringSearch search(TRY(load_time_zone(time_zone)), after, hours_.count() == hours_in_a_day);
  const absl::CivilHour first = search.first_hour();
  for (absl::CivilHour hour = first; hour.year() <= first.year() + most_years; ++hour) {
    if (!hours_[static_cast<size_t>(hour.hour())]) continue;
    const int weekday = (static_cast<int>(absl::GetWeekday(hour)) + 1) % sunday;
    if (!has_day(hour.month(), hour.day(), weekday)) continue;
    for (size_t minute = 0; minute < minutes_.size(); ++minute) {
      if (!minutes_[minute]) continue;
      if (const auto found = search.consider(absl::CivilMinute(hour) + static_cast<int64_t>(minute)))
        return *found;
    }
  }
  return failure(Code::invalid, "'{}' names no time that exists in {}", expression_, time_zone);
}

}  // namespace rehome
