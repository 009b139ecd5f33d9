#include "sdk/cpp/base/value.h"

#include <algorithm>

namespace rehome {

Value Value::boolean(bool truth) {
  Value value = integer(truth ? 1 : 0);
  value.kind_ = Kind::boolean;
  return value;
}

Value Value::integer(int64_t number) {
  Value value;
  value.kind_ = Kind::integer;
  value.integer_ = number;
  return value;
}

Value Value::real(double number) {
  Value value;
  value.kind_ = Kind::real;
  value.real_ = number;
  return value;
}

Value Value::string(std::string bytes) {
  Value value;
  value.kind_ = Kind::string;
  value.bytes_ = std::move(bytes);
  return value;
}

Value Value::list() {
  Value value;
  value.kind_ = Kind::list;
  return value;
}

Value Value::map() {
  Value value;
  value.kind_ = Kind::map;
  return value;
}

const Value* Value::find(std::string_view key) const {
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i] == key) return &items_[i];
  }
  return nullptr;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value null;
  const Value* found = find(key);
  return found != nullptr ? *found : null;
}

Value& Value::append(Value item) {
  if (kind_ != Kind::list) *this = list();
  return items_.emplace_back(std::move(item));
}

Value& Value::add(std::string key, Value item) {
  constexpr size_t usual_keys = 4;
  if (kind_ != Kind::map) *this = map();
  if (keys_.empty()) reserve(usual_keys);
  keys_.push_back(std::move(key));
  return items_.emplace_back(std::move(item));
}

Value& Value::set(std::string key, Value item) {
  const auto index = static_cast<size_t>(std::find(keys_.begin(), keys_.end(), key) - keys_.begin());
  return index < keys_.size() ? items_[index] = std::move(item) : add(std::move(key), std::move(item));
}

void Value::reserve(size_t count) {
  if (kind_ == Kind::map) keys_.reserve(count);
  items_.reserve(count);
}

// Not defaulted: clang 16 crashes on a defaulted comparison that is recursive.
bool Value::operator==(const Value& other) const {
  return kind_ == other.kind_ && integer_ == other.integer_ && real_ == other.real_ &&
         bytes_ == other.bytes_ && keys_ == other.keys_ && items_ == other.items_;
}

}  // namespace rehome
