#include "plugins/lib/pager/clock.h"

#include <array>
#include <charconv>
#include <ctime>

namespace rehome::pager {
namespace {

using Fractional = std::chrono::duration<double, std::milli>;

struct Unit {
  std::string_view name;
  Duration length;
};
// "ms" is tried before "m".
constexpr std::array units{Unit{"ms", 1ms}, Unit{"s", 1s}, Unit{"m", 1min}, Unit{"h", 1h}, Unit{"d", 24h}};

// Takes the "1.5h" that `rest` begins with.
std::optional<Fractional> take_term(std::string_view& rest) {
  double amount = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), amount, std::chars_format::fixed);
  if (error != std::errc() || rest.front() < '0' || rest.front() > '9') return std::nullopt;
  rest = {end, rest.end()};
  for (const Unit& unit : units) {
    if (!rest.starts_with(unit.name)) continue;
    rest.remove_prefix(unit.name.size());
    return amount * unit.length;
  }
  return std::nullopt;
}

// Reads the beginning of `written` as a UTC time, and leaves what follows in `rest`.
std::optional<Time> scan(const std::string& written, const char* format, std::string_view& rest) {
  std::tm parts{};
  const char* end = ::strptime(written.c_str(), format, &parts);
  if (end == nullptr) return std::nullopt;
  rest = end;
  return Time(std::chrono::seconds(::timegm(&parts)));
}

std::string print(Time time, const char* format) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 64> buffer{};
  return {buffer.data(), std::strftime(buffer.data(), buffer.size(), format, &parts)};
}

}  // namespace

Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

std::optional<Duration> parse_duration(std::string_view written) {
  Fractional total{};
  do {
    const std::optional<Fractional> term = take_term(written);
    if (!term || total + *term > std::chrono::years(10)) return std::nullopt;
    total += *term;
  } while (!written.empty());
  return std::chrono::round<Duration>(total);
}

std::optional<Time> parse_time(const std::string& written) {
  std::string_view rest;
  const std::optional<Time> whole = scan(written, "%Y-%m-%dT%H:%M:%S", rest);
  if (!whole || !rest.ends_with('Z')) return std::nullopt;
  rest.remove_suffix(1);
  if (rest.empty()) return whole;
  const std::optional<Duration> fraction = parse_duration("0" + std::string(rest) + "s");
  if (!rest.starts_with('.') || !fraction) return std::nullopt;
  return *whole + *fraction;
}

std::string format_time(Time time) {
  const Duration fraction = time - std::chrono::floor<std::chrono::seconds>(time);
  return print(time, "%Y-%m-%dT%H:%M:%S.") + std::to_string(1000 + fraction.count()).substr(1) + "Z";
}

std::optional<Time> parse_http_date(const std::string& written) {
  for (const char* format : {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT", "%a %b %d %T %Y"}) {
    std::string_view rest;
    if (const std::optional<Time> time = scan(written, format, rest); time && rest.empty()) return time;
  }
  return std::nullopt;
}

std::string format_mail_date(Time time) { return print(time, "%a, %d %b %Y %T +0000"); }

}  // namespace rehome::pager
