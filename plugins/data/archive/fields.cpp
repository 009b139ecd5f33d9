#include "plugins/data/archive/fields.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "sdk/cpp/base/encoding.h"

namespace rehome::archiving {

void FieldWriter::separate() {
  constexpr size_t usual_length = 160;
  if (line_.empty()) return line_.reserve(usual_length);
  line_ += ' ';
}

FieldWriter& FieldWriter::text(std::string_view bytes) {
  separate();
  if (bytes.empty()) line_ += '%';
  const auto is_plain = [](char byte) { return byte > ' ' && byte <= '~' && byte != '%'; };
  while (!bytes.empty()) {
    const auto plain =
        static_cast<size_t>(std::find_if_not(bytes.begin(), bytes.end(), is_plain) - bytes.begin());
    line_ += bytes.substr(0, plain);
    if (plain == bytes.size()) break;
    line_.append("%").append(to_hex(bytes.substr(plain, 1)));
    bytes.remove_prefix(plain + 1);
  }
  return *this;
}

FieldWriter& FieldWriter::number(int64_t value, int base) {
  separate();
  std::array<char, 32> digits{};
  line_.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), value, base).ptr);
  return *this;
}

std::string_view FieldReader::next() {
  const size_t space = rest_.find(' ');
  const std::string_view field = rest_.substr(0, space);
  rest_.remove_prefix(space == std::string_view::npos ? rest_.size() : space + 1);
  bad_ = bad_ || field.empty();
  return field;
}

std::string FieldReader::text() {
  std::string_view field = next();
  std::string bytes;
  if (field == "%") return bytes;
  for (size_t mark = field.find('%'); mark != std::string_view::npos; mark = field.find('%')) {
    const Result<std::string> byte = from_hex(field.substr(mark + 1, 2));
    if (!byte || byte->size() != 1) {
      bad_ = true;
      return {};
    }
    bytes.append(field.substr(0, mark)).append(*byte);
    field.remove_prefix(mark + 3);
  }
  return bytes.append(field);
}

int64_t FieldReader::number(int64_t low, int64_t high, int base) {
  const std::string_view field = next();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value, base);
  if (error == std::errc() && end == field.end() && value >= low && value <= high) return value;
  bad_ = true;
  return 0;
}

}  // namespace rehome::archiving
