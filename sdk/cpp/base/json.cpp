// Implements to_json and parse_json of value.h, on nlohmann/json.
#include <nlohmann/json.hpp>
#include <set>

#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/base/value.h"

namespace rehome {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* bytes_key = "$bytes";
constexpr size_t max_depth = 64;
// A value takes about a hundred bytes of memory, however short its text.
constexpr size_t max_values = 2'000'000;
// With more keys, searching a map for each new one would take quadratic time.
constexpr size_t keys_without_index = 32;

Json json_of(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::null:
      break;
    case Value::Kind::boolean:
      return value.as_bool();
    case Value::Kind::integer:
      return value.as_int();
    case Value::Kind::real:
      return value.as_double();
    case Value::Kind::string:
      if (is_utf8(value.as_string())) return value.as_string();
      return Json::object({{bytes_key, to_hex(value.as_string())}});
    case Value::Kind::list: {
      Json list = Json::array();
      for (const Value& item : value.items()) list.push_back(json_of(item));
      return list;
    }
    case Value::Kind::map: {
      Json map = Json::object();
      for (size_t i = 0; i < value.keys().size(); ++i) map[value.keys()[i]] = json_of(value.items()[i]);
      return map;
    }
  }
  return nullptr;
}

// Large documents, such as a seal, are written and read during a move's pause. So the compact writer and the
// parser below work on a Value directly, without building the library's own tree.
void write_string(const std::string& bytes, std::string& json) {
  const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; };
  if (std::all_of(bytes.begin(), bytes.end(), is_plain)) {
    json.append(1, '"').append(bytes).append(1, '"');
  } else {
    json += Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

void write_compact(const Value& value, std::string& json) {
  const bool is_map = value.kind() == Value::Kind::map;
  if (is_map || value.kind() == Value::Kind::list) {
    json += is_map ? '{' : '[';
    for (size_t i = 0; i < value.items().size(); ++i) {
      if (i > 0) json += ',';
      if (is_map) write_string(value.keys()[i], json);
      if (is_map) json += ':';
      write_compact(value.items()[i], json);
    }
    json += is_map ? '}' : ']';
  } else if (value.kind() == Value::Kind::integer) {
    json += std::to_string(value.as_int());
  } else if (value.kind() != Value::Kind::string) {
    json += json_of(value).dump();
  } else if (is_utf8(value.as_string())) {
    write_string(value.as_string(), json);
  } else {
    json.append("{\"").append(bytes_key).append("\":\"").append(to_hex(value.as_string())).append("\"}");
  }
}

class ValueBuilder final : public nlohmann::json_sax<Json> {
 public:
  Result<Value> build(std::string_view json) {
    if (!Json::sax_parse(json, this) && status_) return failure(Code::corrupt, "it is not valid JSON");
    TRY(status_);
    return std::move(whole_);
  }

  bool null() override { return take({}); }
  bool boolean(bool truth) override { return take(Value::boolean(truth)); }
  bool number_integer(int64_t number) override { return take(Value::integer(number)); }
  bool number_unsigned(uint64_t number) override {
    return take(number > INT64_MAX ? Value::real(static_cast<double>(number))
                                   : Value::integer(static_cast<int64_t>(number)));
  }
  bool number_float(double number, const std::string& /*written*/) override {
    return take(Value::real(number));
  }
  bool string(std::string& bytes) override { return take(Value::string(bytes)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(std::string& name) override {
    key_ = name;
    return true;
  }
  bool start_object(size_t /*count*/) override { return open(Value::map()); }
  bool start_array(size_t /*count*/) override { return open(Value::list()); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool end_object() override {
    Value& map = *open_.back().container;
    open_.pop_back();
    if (map.keys().size() != 1 || map[bytes_key].kind() != Value::Kind::string) return true;
    Result<std::string> bytes = from_hex(map[bytes_key].as_string());
    if (!bytes) return refuse(Failure(bytes.error()));
    map = Value::string(std::move(*bytes));
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*why*/) override {
    return false;
  }

 private:
  struct Open {
    Value* container = nullptr;
    std::set<std::string> index;
  };

  Value& place(Value value) {
    if (open_.empty()) return whole_ = std::move(value);
    Value& parent = *open_.back().container;
    if (parent.kind() == Value::Kind::list) return parent.append(std::move(value));
    const std::vector<std::string>& keys = parent.keys();
    if (keys.size() < keys_without_index) return parent.set(key_, std::move(value));
    std::set<std::string>& index = open_.back().index;
    if (index.empty()) index.insert(keys.begin(), keys.end());
    if (index.insert(key_).second) return parent.add(key_, std::move(value));
    // A repeated key costs a linear search, so it counts against max_values.
    values_ += keys.size();
    return parent.set(key_, std::move(value));
  }

  // Values are copied and destroyed recursively, so their depth has a bound.
  bool take(Value value) {
    if (open_.size() > max_depth)
      return refuse(failure(Code::corrupt, "the JSON is nested more than {} deep", max_depth));
    if (++values_ > max_values)
      return refuse(failure(Code::corrupt, "the JSON has over {} values", max_values));
    latest_ = &place(std::move(value));
    return true;
  }

  bool open(Value container) {
    if (!take(std::move(container))) return false;
    open_.push_back({latest_});
    return true;
  }

  bool refuse(Failure why) {
    status_ = std::move(why);
    return false;
  }

  Value whole_;
  std::vector<Open> open_;
  size_t values_ = 0;
  Value* latest_ = nullptr;
  std::string key_;
  Status status_;
};

}  // namespace

std::string to_json(const Value& value, JsonStyle style) {
  if (style == JsonStyle::indented) return json_of(value).dump(2, ' ', false, Json::error_handler_t::replace);
  std::string json;
  write_compact(value, json);
  return json;
}

Result<Value> parse_json(std::string_view json) { return ValueBuilder().build(json); }

}  // namespace rehome
