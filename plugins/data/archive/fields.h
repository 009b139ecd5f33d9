// Lines of fields, in which both a segment's index and a ledger are written.
//
// Single spaces separate fields. In text, '%' and every byte that is not visible ASCII is written as %xx,
// and an empty text as a lone '%'.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace rehome::archiving {

class FieldWriter {
 public:
  FieldWriter& text(std::string_view bytes);
  FieldWriter& number(int64_t value, int base = 10);
  // With its line feed.
  std::string str() const { return line_ + '\n'; }

 private:
  void separate();
  std::string line_;
};

// Reads a line that has no line feed. A bad field reads as empty or 0, so ask `sound` before using any.
class FieldReader {
 public:
  static constexpr int64_t least = std::numeric_limits<int64_t>::min();
  static constexpr int64_t most = std::numeric_limits<int64_t>::max();

  explicit FieldReader(std::string_view line) : rest_(line) {}

  std::string text();
  int64_t number(int64_t low = 0, int64_t high = most, int base = 10);
  bool more() const { return !bad_ && !rest_.empty(); }
  // Every field was read, and was good.
  bool is_valid() const { return !bad_ && rest_.empty(); }

 private:
  std::string_view next();
  std::string_view rest_;
  bool bad_ = false;
};

}  // namespace rehome::archiving
