// Writes and parses lines of fields, the text format of segment indexes and file lists.
//
// Single spaces separate the fields. In text, '%' and every byte that is not visible ASCII is written as %xx.
// Empty text is written as a lone '%'.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace rehome::archiving {

// Builds one line.
class FieldWriter {
 public:
  FieldWriter& text(std::string_view bytes);
  FieldWriter& number(int64_t value, int base = 10);
  // Returns the line, with its line feed.
  std::string str() const { return line_ + '\n'; }

 private:
  void separate();
  std::string line_;
};

// Parses one line, given without its line feed. The line must outlive the reader. A bad field reads as empty
// or 0, so check is_valid() before using any value.
class FieldReader {
 public:
  static constexpr int64_t least = std::numeric_limits<int64_t>::min();
  static constexpr int64_t most = std::numeric_limits<int64_t>::max();

  explicit FieldReader(std::string_view line) : rest_(line) {}

  std::string text();
  // A number outside `low` to `high` is a bad field.
  int64_t number(int64_t low = 0, int64_t high = most, int base = 10);
  bool more() const { return !bad_ && !rest_.empty(); }
  // Returns true if every field has been read and none was bad.
  bool is_valid() const { return !bad_ && rest_.empty(); }

 private:
  std::string_view next();
  std::string_view rest_;
  bool bad_ = false;
};

}  // namespace rehome::archiving
