#include "core/verify/schema.h"

#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

namespace rehome::verify {

Result<std::vector<std::string>> breaches_of(const std::string& schema, const Value& config) {
  using Adapter = valijson::adapters::NlohmannJsonAdapter;
  valijson::ValidationResults results;
  try {
    const nlohmann::json written = nlohmann::json::parse(schema);
    const nlohmann::json given = nlohmann::json::parse(config.is_null() ? "{}" : to_json(config));
    valijson::Schema parsed;
    valijson::SchemaParser().populateSchema(Adapter(written), parsed);
    valijson::Validator().validate(parsed, Adapter(given), &results);
  } catch (const std::exception& thrown) {
    return failure(Code::invalid, "{}", thrown.what());
  }
  std::vector<std::string> breaches;
  for (const valijson::ValidationResults::Error& error : results) {
    // The rest only say which enclosing value holds one of these.
    if (error.description.starts_with("Failed to validate")) continue;
    breaches.push_back(
        text("{}: {}", replace_all(join(error.context, ""), "<root>", "config"), error.description));
  }
  if (breaches.empty() && results.numErrors() > 0) breaches.emplace_back("config: it fits no allowed form");
  return breaches;
}

}  // namespace rehome::verify
