#include "plugins/stores/store-s3/profiles.h"

#include "plugins/stores/store-s3/words.h"

namespace rehome::s3 {
namespace {

constexpr size_t largest_file = size_t{1} << 20U;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// A comment begins a line, or follows white space.
std::string_view without_comment(std::string_view line) {
  for (size_t at = 0; at < line.size(); ++at) {
    if ((line[at] == '#' || line[at] == ';') && (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t'))
      return trim(line.substr(0, at));
  }
  return trim(line);
}

std::string_view profile_in(std::string_view heading) {
  heading = trim(heading.substr(1, heading.find(']') - 1));
  const size_t space = heading.find_first_of(" \t");
  if (space != std::string_view::npos && heading.substr(0, space) == "profile")
    heading = trim(heading.substr(space));
  const bool quoted = heading.size() >= 2 && heading.starts_with('"') && heading.ends_with('"');
  return quoted ? heading.substr(1, heading.size() - 2) : heading;
}

Failure unusable(const Path& file, std::string_view why) {
  return failure(Code::unavailable, "the AWS profiles in {} cannot be used: {}", file, why);
}

}  // namespace

Result<Properties> read_profile(const Path& file, const std::string& name) {
  const Result<std::optional<std::string>> read = read_if_present(file, largest_file);
  if (!read) return caused_by(unusable(file, "the file cannot be read"), read.error().str());
  std::string content = read->value_or("");
  if (content.find('\0') != std::string::npos) return unusable(file, "save the file as UTF-8");
  if (content.starts_with(byte_order_mark)) content.erase(0, byte_order_mark.size());

  Properties properties;
  bool is_wanted = false;
  // Of a property with no value, such as "s3 =". Lines that are indented further are its parts.
  size_t group_indent = std::string_view::npos;
  int number = 0;
  for (const std::string_view written : split(content, '\n')) {
    ++number;
    const std::string_view line = without_comment(written);
    const size_t indent = written.find_first_not_of(" \t");
    if (line.empty() || indent > group_indent) continue;
    group_indent = std::string_view::npos;
    if (line.starts_with('[') && line.find(']') != std::string_view::npos) {
      is_wanted = profile_in(line) == name;
    } else if (const size_t sign = line.find_first_of("=:"); sign != std::string_view::npos) {
      const std::string_view value = trim(line.substr(sign + 1));
      if (value.empty()) group_indent = indent;
      if (is_wanted) properties[lower_case(trim(line.substr(0, sign)))] = value;
    } else {
      return unusable(file, text("line {} is neither [PROFILE] nor NAME = VALUE", number));
    }
  }
  return properties;
}

}  // namespace rehome::s3
