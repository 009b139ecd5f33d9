#include "core/host/validator.h"

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

namespace rehome {
namespace {

using Json = nlohmann::json;

// Not by way of text, in which a string that is not UTF-8 would become a map.
Json json_of(const Value& value) {
  if (value.kind() == Value::Kind::null) return nullptr;
  if (value.kind() == Value::Kind::boolean) return value.as_bool();
  if (value.kind() == Value::Kind::integer) return value.as_int();
  if (value.kind() == Value::Kind::real) return value.as_double();
  if (value.kind() == Value::Kind::string) return value.as_string();
  const bool is_list = value.kind() == Value::Kind::list;
  Json json = is_list ? Json::array() : Json::object();
  for (size_t i = 0; i < value.items().size(); ++i)
    (is_list ? json[i] : json[value.keys()[i]]) = json_of(value.items()[i]);
  return json;
}

}  // namespace

Result<std::vector<Mismatch>> validate(const Value& schema, const Value& value) {
  using valijson::adapters::NlohmannJsonAdapter;
  const Json schema_json = json_of(schema);
  const Json value_json = json_of(value);
  valijson::ValidationResults results;
  try {
    valijson::Schema parsed;
    valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(schema_json), parsed);
    if (valijson::Validator().validate(parsed, NlohmannJsonAdapter(value_json), &results)) return {};
  } catch (const std::exception& thrown) {
    return caused_by(failure(Code::invalid, "its schema cannot be used"), thrown.what());
  }
  std::vector<Mismatch> found;
  for (const valijson::ValidationResults::Error& error : results) {
    Mismatch& mismatch = found.emplace_back(Mismatch{.what = error.description});
    // "<root>", and then each step in brackets.
    for (size_t i = 1; i < error.context.size(); ++i)
      mismatch.trail.push_back(error.context[i].substr(1, error.context[i].size() - 2));
  }
  if (found.empty()) found.push_back({.what = "The schema does not allow it."});
  return found;
}

}  // namespace rehome
