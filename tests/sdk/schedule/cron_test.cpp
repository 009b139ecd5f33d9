// The expected times come from docs/timers.md, and from the zones' published changes in 2026.
#include "sdk/internal/schedule/cron.h"

#include <gmock/gmock.h>

#include "sdk/internal/schedule/next_firing.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;

Time utc(std::string_view minute) { return must(Time::parse(text("{}:00Z", minute))); }

// Returns the next firings after a minute such as "2026-01-01T00:00", in the same form.
std::string firings(std::string_view expression, const std::string& zone, std::string_view after, int count) {
  const CronSchedule schedule = must(CronSchedule::parse(expression));
  std::vector<std::string> found;
  for (Time at = utc(after); std::ssize(found) < count;) {
    at = must(schedule.next(at, zone));
    found.push_back(at.str().substr(0, 16));
  }
  return join(found, " ");
}

TEST(Cron, ListsRangesStepsNamesAndShorthandsNameTheUsualTimes) {
  // That day is a Thursday.
  for (const auto& [expression, expected] : std::vector<std::pair<const char*, const char*>>{
           {"* * * * *", "2026-01-01T00:01 2026-01-01T00:02 2026-01-01T00:03"},
           {"*/25 * * * *", "2026-01-01T00:25 2026-01-01T00:50 2026-01-01T01:00"},
           {"5/30 * * * *", "2026-01-01T00:05 2026-01-01T00:35 2026-01-01T01:05"},
           {" 0\t9-13/4,23  * * * ", "2026-01-01T09:00 2026-01-01T13:00 2026-01-01T23:00"},
           {"30 07 * * Mon-FRI", "2026-01-01T07:30 2026-01-02T07:30 2026-01-05T07:30"},
           {"0 0 * * sat-sun", "2026-01-03T00:00 2026-01-04T00:00 2026-01-10T00:00"},
           {"0 0 * * 7", "2026-01-04T00:00 2026-01-11T00:00 2026-01-18T00:00"},
           {"0 0 31 * *", "2026-01-31T00:00 2026-03-31T00:00 2026-05-31T00:00"},
           {"0 0 29 february *", "2028-02-29T00:00 2032-02-29T00:00 2036-02-29T00:00"},
           {"0 0 6 * mon", "2026-01-05T00:00 2026-01-06T00:00 2026-01-12T00:00"},
           {"0 0 */2 * mon", "2026-01-05T00:00 2026-01-19T00:00 2026-02-09T00:00"},
           {"0 0 29 2 */7", "2032-02-29T00:00 2060-02-29T00:00 2088-02-29T00:00"},
           {"@hourly", "2026-01-01T01:00 2026-01-01T02:00 2026-01-01T03:00"},
           {"@daily", "2026-01-02T00:00 2026-01-03T00:00 2026-01-04T00:00"},
           {"@weekly", "2026-01-04T00:00 2026-01-11T00:00 2026-01-18T00:00"},
           {"@monthly", "2026-02-01T00:00 2026-03-01T00:00 2026-04-01T00:00"},
           {"@yearly", "2027-01-01T00:00 2028-01-01T00:00 2029-01-01T00:00"}})
    EXPECT_EQ(firings(expression, "UTC", "2026-01-01T00:00", 3), expected) << expression;
}

TEST(Cron, AnExpressionThatIsMalformedOrCouldNeverFireIsRefusedWithTheReason) {
  for (const auto& [expression, reason] :
       std::vector<std::pair<std::string, const char*>>{{"", "five fields"},
                                                        {"* * * *", "five fields"},
                                                        {"0 * * * * *", "five fields"},
                                                        {"@reboot", "five fields"},
                                                        {"60 * * * *", "'60' is no minute"},
                                                        {"0 24 * * *", "'24' is no hour"},
                                                        {"0 0 0 * *", "'0' is no day of the month"},
                                                        {"0 0 L * *", "is no day of the month"},
                                                        {"0 0 * 13 *", "'13' is no month"},
                                                        {"0 0 * * 8", "'8' is no day of the week"},
                                                        {"1,,2 * * * *", "'' is no minute"},
                                                        {"-1 * * * *", "is no minute"},
                                                        {"*-5 * * * *", "is no minute"},
                                                        {"99999999999999999999 * * * *", "is no minute"},
                                                        {"*/0 * * * *", "must be 1 to 60"},
                                                        {"*/90 * * * *", "must be 1 to 60"},
                                                        {"0 22-2 * * *", "runs backwards"},
                                                        {"0 0 30 feb *", "never fire"},
                                                        {"0 0 31 4,6 *", "never fire"},
                                                        {"\x1b[2J * * * *", "'\\x1b"},
                                                        {std::string(501, '1'), "at most 500"}})
    EXPECT_THAT(error_in(CronSchedule::parse(expression)).reason, HasSubstr(reason)) << expression;
}

TEST(Cron, OnlyAnIanaNameThatThisBoxHasIsATimeZone) {
  for (const char* name : {"UTC", "Europe/Berlin", "America/Argentina/Buenos_Aires", "Etc/GMT+5"})
    must(check_time_zone(name));
  for (const char* name :
       {"", "localtime", "/etc/localtime", "Europe/../UTC", "right/UTC", "+02:00", "Europe/"})
    EXPECT_EQ(error_in(check_time_zone(name)).code, Code::invalid) << name;
  for (const char* name : {"Europe/Atlantis", "Europe"})
    EXPECT_EQ(error_in(check_time_zone(name)).code, Code::not_found) << name;
}

// At 01:00 UTC, Berlin's clocks go from 02:00 to 03:00 on 29 March, and from 03:00 to 02:00 on 25 October.
TEST(Cron, ATimeThatTheClocksSkipFiresOnceAtTheChange) {
  EXPECT_EQ(firings("30 2 * * *", "Europe/Berlin", "2026-03-28T00:00", 3),
            "2026-03-28T01:30 2026-03-29T01:00 2026-03-30T00:30");
  EXPECT_EQ(firings("0,30 2,3 * * *", "Europe/Berlin", "2026-03-29T00:00", 3),
            "2026-03-29T01:00 2026-03-29T01:30 2026-03-30T00:00");
  // Santiago has no midnight on that day.
  EXPECT_EQ(firings("@daily", "America/Santiago", "2026-09-05T12:00", 2),
            "2026-09-06T04:00 2026-09-07T03:00");
}

TEST(Cron, ATimeThatTheClocksRepeatFiresOnlyTheFirstTime) {
  EXPECT_EQ(firings("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00", 2),
            "2026-10-25T00:30 2026-10-26T01:30");
  EXPECT_EQ(firings("30 2 * * *", "Europe/Berlin", "2026-10-25T01:10", 1), "2026-10-26T01:30");
}

TEST(Cron, ThroughAYearADailyTimerFiresOnceADayAndOneForEveryHourKeepsItsRhythm) {
  const CronSchedule often = must(CronSchedule::parse("10,40 * * * *"));
  for (const char* zone : {"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll"}) {
    for (Time at = utc("2026-01-01T00:10"); at < utc("2027-01-01T00:00"); at = at + 30min)
      ASSERT_EQ(must(often.next(at, zone)).str(), (at + 30min).str()) << zone;
    for (int hour = 0; hour < 24; ++hour) {
      const CronSchedule daily = must(CronSchedule::parse(text("15 {} * * *", hour)));
      const Time first = must(daily.next(utc("2026-01-01T00:00"), zone));
      Time at = first;
      for (int day = 0; day < 365; ++day) at = must(daily.next(at, zone));
      EXPECT_EQ(at.str(), (first + 365 * 24h).str()) << zone << hour;
    }
  }
}

TEST(NextFiring, MissedTimesAreLeftOutAndAClockThatGoesBackRepeatsNone) {
  const TimerName name = must(TimerName::parse("tick"));
  const Time due = utc("2026-01-01T05:00");
  for (const Timer& timer : {Timer{name, 1h, "/", due}, Timer{name, 0ms, "/", due, "@hourly", "UTC"}}) {
    EXPECT_EQ(must(next_firing(timer, due)), due + 1h);
    EXPECT_EQ(must(next_firing(timer, due + 150min)), due + 3h);
    EXPECT_EQ(must(next_firing(timer, due - 5h)), due + 1h);
  }
  EXPECT_THAT(error_in(next_firing({name, 0ms, "/", due, "@hourly", "Europe/Atlantis"}, due)).reason,
              HasSubstr("the timer tick cannot fire: the time zone Europe/Atlantis"));
}

}  // namespace
}  // namespace rehome::testing
