// The structured value that hooks exchange, and its JSON form.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"

namespace rehome {

// As in JSON, except that strings are any bytes. Maps keep their order. Reading a value as another kind
// gives zero or empty.
class Value {
 public:
  // The numbering of plugin.h.
  enum class Kind { null, boolean, integer, real, string, list, map };

  Value() = default;
  static Value boolean(bool truth);
  static Value integer(int64_t number);
  static Value real(double number);
  static Value string(std::string bytes);
  static Value list();
  static Value map();

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  bool as_bool() const { return kind_ == Kind::boolean && integer_ != 0; }
  int64_t as_int() const { return kind_ == Kind::integer ? integer_ : 0; }
  double as_double() const { return kind_ == Kind::integer ? static_cast<double>(integer_) : real_; }
  const std::string& as_string() const { return bytes_; }

  // A list's elements, or a map's values in the order of its keys.
  const std::vector<Value>& items() const { return items_; }
  const std::vector<std::string>& keys() const { return keys_; }
  const Value* find(std::string_view key) const;
  // A null when there is no such key.
  const Value& operator[](std::string_view key) const;

  // These first turn a value of another kind into an empty list or map. `add` takes a new key.
  Value& append(Value item);
  Value& add(std::string key, Value item);
  // Like `add`, but it replaces what the key has.
  Value& set(std::string key, Value item);
  // Room for so many items of a list or a map.
  void reserve(size_t count);

  bool operator==(const Value& other) const;

 private:
  Kind kind_ = Kind::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string bytes_;
  std::vector<std::string> keys_;
  std::vector<Value> items_;
};

enum class JsonStyle { compact, indented };

// A string that is not UTF-8 is written as {"$bytes": "HEX"}, and read back as the same bytes.
std::string to_json(const Value& value, JsonStyle style = JsonStyle::compact);
// The error never quotes the input, which may hold secrets.
Result<Value> parse_json(std::string_view json);

}  // namespace rehome
