#include <nlohmann/json.hpp>

#include "sdk/support/encoding.h"
#include "sdk/support/value.h"

namespace rehome {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* bytes_key = "$bytes";
constexpr int max_depth = 64;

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

Result<Value> value_of(const Json& json) {
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) return Value::real(json.get<double>());
  if (json.is_number_integer()) return Value::integer(json.get<int64_t>());
  if (json.is_number()) return Value::real(json.get<double>());
  if (json.is_string()) return Value::string(json.get<std::string>());
  if (json.is_array()) {
    Value list = Value::list();
    for (const Json& item : json) list.append(TRY(value_of(item)));
    return list;
  }
  if (!json.is_object()) return Value();
  if (json.size() == 1 && json.contains(bytes_key) && json[bytes_key].is_string()) {
    return Value::string(TRY(from_hex(json[bytes_key].get<std::string>())));
  }
  Value map = Value::map();
  for (auto at = json.begin(); at != json.end(); ++at) {
    Value item = TRY(value_of(at.value()));
    map.add(at.key(), std::move(item));
  }
  return map;
}

}  // namespace

std::string to_json(const Value& value, JsonStyle style) {
  return json_of(value).dump(style == JsonStyle::indented ? 2 : -1, ' ', false,
                             Json::error_handler_t::replace);
}

Result<Value> parse_json(std::string_view json) {
  // The library copies nested values recursively, so depth is bounded while it parses.
  bool too_deep = false;
  const auto shallow = [&](int depth, Json::parse_event_t, Json&) {
    too_deep = too_deep || depth > max_depth;
    return !too_deep;
  };
  const Json parsed = Json::parse(json, shallow, false);
  if (too_deep) return failure(Code::corrupt, "the JSON is nested too deeply");
  if (parsed.is_discarded()) return failure(Code::corrupt, "it is not valid JSON");
  return value_of(parsed);
}

}  // namespace rehome
