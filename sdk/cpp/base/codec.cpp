#include "sdk/cpp/base/codec.h"

#include <array>

namespace rehome::codec {
namespace {

using Kind = Value::Kind;

std::string json_type(Kind kind) {
  constexpr std::array names{"null", "boolean", "integer", "number", "string", "array", "object"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace

Value encode_struct(const Names& names, Fields fields) {
  Value map = Value::map();
  map.reserve(fields.size());
  auto name = names.begin();
  for (const Field& field : fields) map.add(std::string(*name++), field.operations->encode(field.object));
  return map;
}

Status decode_struct(const Value& value, const Names& names, Fields fields) {
  if (!value.is_null()) TRY(expect_kind(value, Kind::map));
  auto next = names.begin();
  for (const Field& field : fields) {
    const std::string_view name = *next++;
    const Value& item = value[name];
    if (item.is_null()) {
      if (field.operations->required) return failure(Code::invalid, "{} is missing", name);
    } else if (const Status decoded = field.operations->decode(item, field.object); !decoded) {
      return failure(Code::invalid, "in {}: {}", name, decoded.error().reason);
    }
  }
  return {};
}

Value struct_schema(const Names& names, Fields fields) {
  Value properties = Value::map();
  Value required = Value::list();
  auto next = names.begin();
  for (const Field& field : fields) {
    const std::string name(*next++);
    properties.add(name, field.operations->schema());
    if (field.operations->required) required.append(Value::string(name));
  }
  Value schema = schema_of_kind(Kind::map);
  schema.add("properties", std::move(properties));
  if (!required.items().empty()) schema.add("required", std::move(required));
  return schema;
}

Status expect_kind(const Value& value, Kind kind) {
  if (value.kind() == kind) return {};
  return failure(Code::invalid, "it is of type {}, not {}", json_type(value.kind()), json_type(kind));
}

Value schema_of_kind(Kind kind) {
  Value schema;
  schema.add("type", Value::string(json_type(kind)));
  return schema;
}

Value enum_schema(const Names& names) {
  Value schema;
  Value& choices = schema.add("enum", Value::list());
  for (const std::string_view name : names) choices.append(Value::string(std::string(name)));
  return schema;
}

Value container_schema(Kind kind, Value element) {
  Value schema = schema_of_kind(kind);
  schema.add(kind == Kind::list ? "items" : "additionalProperties", std::move(element));
  return schema;
}

Value nullable_schema(Value schema) {
  Value either;
  Value& choices = either.add("anyOf", Value::list());
  choices.append(std::move(schema));
  choices.append(schema_of_kind(Kind::null));
  return either;
}

Value Of<bool>::encode(const bool& object) { return Value::boolean(object); }
Value Of<bool>::schema() { return schema_of_kind(Kind::boolean); }
Status Of<bool>::decode(const Value& value, bool& object) {
  object = value.as_bool();
  return expect_kind(value, Kind::boolean);
}

Value Of<int64_t>::encode(const int64_t& object) { return Value::integer(object); }
Value Of<int64_t>::schema() { return schema_of_kind(Kind::integer); }
Status Of<int64_t>::decode(const Value& value, int64_t& object) {
  object = value.as_int();
  return expect_kind(value, Kind::integer);
}

Value Of<std::string>::encode(const std::string& object) { return Value::string(object); }
Value Of<std::string>::schema() { return schema_of_kind(Kind::string); }
Status Of<std::string>::decode(const Value& value, std::string& object) {
  object = value.as_string();
  return expect_kind(value, Kind::string);
}

Value Of<Path>::encode(const Path& object) { return Value::string(object.native()); }
Value Of<Path>::schema() { return schema_of_kind(Kind::string); }
Status Of<Path>::decode(const Value& value, Path& object) {
  object = value.as_string();
  return expect_kind(value, Kind::string);
}

Value Of<Duration>::encode(const Duration& object) { return Value::integer(object.count()); }
Value Of<Duration>::schema() { return schema_of_kind(Kind::integer); }
Status Of<Duration>::decode(const Value& value, Duration& object) {
  object = Duration(value.as_int());
  return expect_kind(value, Kind::integer);
}

Value Of<Value>::encode(const Value& object) { return object; }
Value Of<Value>::schema() { return Value::map(); }
Status Of<Value>::decode(const Value& value, Value& object) {
  object = value;
  return {};
}

Value Of<Nothing>::encode(const Nothing& /*object*/) { return Value::map(); }
Value Of<Nothing>::schema() { return schema_of_kind(Kind::map); }
Status Of<Nothing>::decode(const Value& /*value*/, Nothing& /*object*/) { return {}; }

}  // namespace rehome::codec
