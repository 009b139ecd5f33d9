// Value is the untyped form of everything that hooks exchange and that rehome stores as JSON. codec.h
// converts it to and from typed structs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"

namespace rehome {

// A JSON-like value, except that a string may hold any bytes. A map keeps its keys in insertion order, and
// looks them up by linear search. Reading a value as the wrong kind returns zero or empty, and never fails.
class Value {
 public:
  // The numbering is that of plugin.h.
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

  // Returns a list's elements, or a map's values in the order of keys().
  const std::vector<Value>& items() const { return items_; }
  const std::vector<std::string>& keys() const { return keys_; }
  // Returns a null pointer if there is no such key.
  const Value* find(std::string_view key) const;
  // Returns a null value if there is no such key, so lookups can be chained.
  const Value& operator[](std::string_view key) const;

  // append() and add() first turn a value of another kind into an empty list or map. They return the new
  // child, which is valid until this value next changes. The key given to add() must not be present yet.
  Value& append(Value item);
  Value& add(std::string key, Value item);
  // Like add(), but replaces the value of a key that is present.
  Value& set(std::string key, Value item);
  // Reserves room for `count` items in a list or a map.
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

// A string that is not UTF-8 is written as {"$bytes": "HEX"}, which parse_json() reads back as the same
// bytes.
std::string to_json(const Value& value, JsonStyle style = JsonStyle::compact);
// Fails if the text is not JSON, is nested more than 64 deep, or has over 2,000,000 values. The error never
// quotes the input, which may hold secrets.
Result<Value> parse_json(std::string_view json);

}  // namespace rehome
