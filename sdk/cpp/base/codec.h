// Converts typed structs to and from Value, and derives their JSON Schemas. Hook arguments, hook answers and
// stored documents are all converted here. Most code needs only REHOME_FIELDS, encode() and decode().
//
// Decoding ignores unknown keys and leaves a missing field at its default, so a struct can gain fields
// without breaking older readers or older data. Names, digests, times, enums and structs have no sensible
// default, so such a field is required unless it is a std::optional. A Duration is encoded as milliseconds.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/base/time.h"
#include "sdk/cpp/base/value.h"

// Lists a struct's fields, inside its body. The identifiers become the JSON keys, so renaming one changes a
// stored format or a hook's interface.
#define REHOME_FIELDS(...)                                                 \
  static constexpr std::string_view field_names() { return #__VA_ARGS__; } \
  template <class Visit>                                                   \
  auto visit_fields(Visit visit) {                                         \
    return visit(__VA_ARGS__);                                             \
  }

namespace rehome {

// The argument or answer type of a hook that has none.
struct Nothing {};

namespace codec {

// The codec of one type, with the type erased. Structs are converted through these, which keeps the code that
// each struct instantiates small.
struct Operations {
  Value (*encode)(const void* object);
  Status (*decode)(const Value& value, void* object);
  Value (*schema)();
  bool required;  // Whether decoding a struct fails if a field of this type is missing.
};

// One field of a struct that is being converted.
struct Field {
  void* object;
  const Operations* operations;
};

using Names = std::vector<std::string_view>;
using Fields = std::initializer_list<Field>;

// Helpers for the specialisations of Of. `names` and `fields` are in the same order.
Value encode_struct(const Names& names, Fields fields);
Status decode_struct(const Value& value, const Names& names, Fields fields);
Value struct_schema(const Names& names, Fields fields);
Status expect_kind(const Value& value, Value::Kind kind);
Value schema_of_kind(Value::Kind kind);
Value enum_schema(const Names& names);
Value container_schema(Value::Kind kind, Value element);
Value nullable_schema(Value schema);

// A struct that uses REHOME_FIELDS.
template <class T>
concept Struct = requires {
  T::field_names();
};
// A type that is encoded as a string, such as a name, a digest or a time.
template <class T>
concept Parsed = requires(const T& value) {
  T::parse(std::string_view());
  value.str();
};

// The codec of T. Each specialisation has the static functions encode, decode and schema.
template <class T>
struct Of;

template <class T>
inline constexpr Operations operations{
    [](const void* object) { return Of<T>::encode(*static_cast<const T*>(object)); },
    [](const Value& value, void* object) { return Of<T>::decode(value, *static_cast<T*>(object)); },
    Of<T>::schema, Parsed<T> || NamedEnum<T> || Struct<T>};

#define REHOME_PLAIN_CODEC(Type)                                                  \
  template <>                                                                     \
  struct Of<Type> {                                                               \
    static Value encode(const Type& object);                                      \
    static Status decode(const Value& value, std::type_identity_t<Type>& object); \
    static Value schema();                                                        \
  }
REHOME_PLAIN_CODEC(bool);
REHOME_PLAIN_CODEC(int64_t);
REHOME_PLAIN_CODEC(std::string);
REHOME_PLAIN_CODEC(Path);
REHOME_PLAIN_CODEC(Duration);
REHOME_PLAIN_CODEC(Value);
REHOME_PLAIN_CODEC(Nothing);
#undef REHOME_PLAIN_CODEC

template <NamedEnum T>
struct Of<T> {
  static Value encode(T object) { return Value::string(std::string(name_of(object))); }
  static Status decode(const Value& value, T& object) {
    const std::optional<T> named = enum_named<T>(value.as_string());
    if (!named) return failure(Code::invalid, "it is none of {}", spellings(T{}));
    object = *named;
    return {};
  }
  static Value schema() { return enum_schema(names_of<T>()); }
};

template <Parsed T>
struct Of<T> {
  static Value encode(const T& object) { return Value::string(object.str()); }
  static Status decode(const Value& value, T& object) {
    TRY(expect_kind(value, Value::Kind::string));
    Result<T> parsed = T::parse(value.as_string());
    if (!parsed) return failure(Code::invalid, "it is malformed");
    object = std::move(*parsed);
    return {};
  }
  static Value schema() { return schema_of_kind(Value::Kind::string); }
};

template <class T>
struct Of<std::optional<T>> {
  static Value encode(const std::optional<T>& object) { return object ? Of<T>::encode(*object) : Value(); }
  static Status decode(const Value& value, std::optional<T>& object) {
    object.reset();
    return value.is_null() ? Status() : Of<T>::decode(value, object.emplace());
  }
  static Value schema() { return nullable_schema(Of<T>::schema()); }
};

template <class T>
struct Of<std::vector<T>> {
  static Value encode(const std::vector<T>& object) {
    Value list = Value::list();
    list.reserve(object.size());
    for (const T& item : object) list.append(Of<T>::encode(item));
    return list;
  }
  static Status decode(const Value& value, std::vector<T>& object) {
    TRY(expect_kind(value, Value::Kind::list));
    object.clear();
    for (const Value& item : value.items()) TRY(Of<T>::decode(item, object.emplace_back()));
    return {};
  }
  static Value schema() { return container_schema(Value::Kind::list, Of<T>::schema()); }
};

// The keys of the map must be UTF-8.
template <class T>
struct Of<std::map<std::string, T>> {
  static Value encode(const std::map<std::string, T>& object) {
    Value map = Value::map();
    for (const auto& [key, item] : object) map.add(key, Of<T>::encode(item));
    return map;
  }
  static Status decode(const Value& value, std::map<std::string, T>& object) {
    TRY(expect_kind(value, Value::Kind::map));
    object.clear();
    for (size_t i = 0; i < value.keys().size(); ++i)
      TRY(Of<T>::decode(value.items()[i], object[value.keys()[i]]));
    return {};
  }
  static Value schema() { return container_schema(Value::Kind::map, Of<T>::schema()); }
};

template <Struct T>
struct Of<T> {
  static Value encode(const T& object) {
    return with_fields(const_cast<T&>(object), [](Fields fields) { return encode_struct(names(), fields); });
  }
  static Status decode(const Value& value, T& object) {
    return with_fields(object, [&](Fields fields) { return decode_struct(value, names(), fields); });
  }
  static Value schema() {
    T object{};
    return with_fields(object, [](Fields fields) { return struct_schema(names(), fields); });
  }

 private:
  static const Names& names() {
    static const Names all = split_names(T::field_names());
    return all;
  }
  template <class Use>
  static auto with_fields(T& object, Use use) {
    return object.visit_fields([&]<class... Types>(Types&... fields) {
      return use({Field{&fields, &operations<Types>}...});
    });
  }
};

}  // namespace codec

template <class T>
Value encode(const T& object) {
  return codec::Of<T>::encode(object);
}

// Fails with Code::invalid if the value does not fit T. The error names the field but never quotes its value,
// which may be a secret.
template <class T>
Result<T> decode(const Value& value) {
  T object{};
  TRY(codec::Of<T>::decode(value, object));
  return object;
}

// Returns the JSON Schema of the values that encode<T>() produces.
template <class T>
Value schema_of() {
  return codec::Of<T>::schema();
}

}  // namespace rehome
