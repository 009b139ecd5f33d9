#include "core/host/validator.h"

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include <regex>
#include <set>

namespace rehome {
namespace {

namespace keyword = valijson::constraints;
using Json = nlohmann::json;
using Adapter = valijson::adapters::NlohmannJsonAdapter;
using Kind = SchemaViolation::Kind;
using valijson::Subschema;

// Converts directly. Going through JSON text would turn a string that is not UTF-8 into a map.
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

KeyPath child_path(KeyPath path, std::string_view key) {
  path.emplace_back(key);
  return path;
}

// valijson's errors do not say which keyword failed, except in English. So this class walks the parsed schema
// together with the value, asks valijson about one keyword at a time, and looks into each keyword that fails.
class ViolationFinder {
 public:
  std::vector<SchemaViolation> find(const Subschema& schema, const Json& value) {
    check(schema, value, {});
    // The schema `false`, for one, fails without any keyword to blame.
    if (found_.empty() && !matches(schema, value))
      found_.push_back({.sentence = "The schema does not allow it."});
    return std::move(found_);
  }

 private:
  bool matches(const Subschema& schema, const Json& value, valijson::ValidationResults* errors = nullptr) {
    return validator_.validate(schema, Adapter(value), errors);
  }

  // Returns true if every keyword of `schema` holds.
  bool check(const Subschema& schema, const Json& value, const KeyPath& path) {
    Subschema::ApplyFunction check_keyword = [&](const keyword::Constraint& constraint) {
      Subschema alone;
      alone.addConstraint(constraint);
      valijson::ValidationResults errors;
      if (matches(alone, value, &errors)) return true;
      const size_t found_before = found_.size();
      explain(constraint, value, path);
      if (found_.size() == found_before) quote(errors, path);
      return false;
    };
    return schema.apply(check_keyword);
  }

  // Adds the violations behind a keyword that has failed. Adds none for a keyword such as `minimum`, whose
  // error is clear in valijson's own words.
  void explain(const keyword::Constraint& failed, const Json& value, const KeyPath& path) {
    if (dynamic_cast<const keyword::TypeConstraint*>(&failed) != nullptr) {
      found_.push_back({Kind::wrong_type, path});
    } else if (dynamic_cast<const keyword::EnumConstraint*>(&failed) != nullptr) {
      found_.push_back({Kind::not_in_enum, path});
    } else if (dynamic_cast<const keyword::ConstConstraint*>(&failed) != nullptr) {
      found_.push_back({Kind::not_the_const, path});
    } else if (dynamic_cast<const keyword::PatternConstraint*>(&failed) != nullptr) {
      found_.push_back({Kind::not_the_pattern, path});
    } else if (const auto* required = dynamic_cast<const keyword::RequiredConstraint*>(&failed)) {
      required->applyToRequiredProperties([&](std::string_view key) {
        if (!value.contains(key)) found_.push_back({Kind::missing_key, child_path(path, key)});
        return true;
      });
    } else if (const auto* properties = dynamic_cast<const keyword::PropertiesConstraint*>(&failed)) {
      check_properties(*properties, value, path);
    } else if (const auto* items = dynamic_cast<const keyword::SingularItemsConstraint*>(&failed)) {
      for (size_t i = 0; i < value.size(); ++i) check_item(*items->getItemsSubschema(), value, i, path);
    } else if (const auto* tuple = dynamic_cast<const keyword::LinearItemsConstraint*>(&failed)) {
      check_tuple(*tuple, value, path);
    } else if (const auto* dependencies = dynamic_cast<const keyword::DependenciesConstraint*>(&failed)) {
      check_dependencies(*dependencies, value, path);
    } else if (const auto* all = dynamic_cast<const keyword::AllOfConstraint*>(&failed)) {
      // Stops at the first schema that fails.
      all->applyToSubschemas(
          [&](size_t /*index*/, const Subschema* schema) { return check(*schema, value, path); });
    } else if (const auto* any = dynamic_cast<const keyword::AnyOfConstraint*>(&failed)) {
      check_alternatives(*any, value, path);
    } else if (const auto* one = dynamic_cast<const keyword::OneOfConstraint*>(&failed)) {
      check_alternatives(*one, value, path);
    } else if (const auto* branches = dynamic_cast<const keyword::ConditionalConstraint*>(&failed)) {
      const bool holds = matches(*branches->getIfSubschema(), value);
      check(holds ? *branches->getThenSubschema() : *branches->getElseSubschema(), value, path);
    }
  }

  void quote(const valijson::ValidationResults& errors, const KeyPath& path) {
    for (const valijson::ValidationResults::Error& error : errors)
      found_.push_back({Kind::other, path, error.description});
  }

  void check_properties(const keyword::PropertiesConstraint& properties, const Json& map,
                        const KeyPath& path) {
    std::set<std::string> declared;
    const auto check_key = [&](const Subschema& schema, std::string_view key) {
      declared.emplace(key);
      check(schema, map.at(key), child_path(path, key));
    };
    properties.applyToProperties([&](std::string_view key, const Subschema* schema) {
      if (map.contains(key)) check_key(*schema, key);
      return true;
    });
    properties.applyToPatternProperties([&](std::string_view pattern, const Subschema* schema) {
      const std::regex wanted(pattern.data(), pattern.size());
      for (const auto& member : map.items()) {
        if (std::regex_search(member.key(), wanted)) check_key(*schema, member.key());
      }
      return true;
    });
    for (const auto& member : map.items()) {
      if (declared.contains(member.key())) continue;
      if (const Subschema* schema = properties.getAdditionalPropertiesSubschema()) {
        check_key(*schema, member.key());
      } else {
        found_.push_back({Kind::unknown_key, child_path(path, member.key())});
      }
    }
  }

  void check_item(const Subschema& schema, const Json& list, size_t index, const KeyPath& path) {
    check(schema, list.at(index), child_path(path, std::to_string(index)));
  }

  void check_tuple(const keyword::LinearItemsConstraint& tuple, const Json& list, const KeyPath& path) {
    tuple.applyToItemSubschemas([&](size_t index, const Subschema* schema) {
      if (index < list.size()) check_item(*schema, list, index, path);
      return true;
    });
    if (const Subschema* rest = tuple.getAdditionalItemsSubschema()) {
      for (size_t i = tuple.getItemSubschemaCount(); i < list.size(); ++i) check_item(*rest, list, i, path);
    }
  }

  void check_dependencies(const keyword::DependenciesConstraint& dependencies, const Json& map,
                          const KeyPath& path) {
    dependencies.applyToPropertyDependencies([&](std::string_view key, const auto& needed_keys) {
      for (const std::string_view needed : needed_keys) {
        if (map.contains(key) && !map.contains(needed))
          found_.push_back({Kind::other, path, text("Missing dependency '{}'.", needed)});
      }
      return true;
    });
    dependencies.applyToSchemaDependencies([&](std::string_view key, const Subschema* schema) {
      if (map.contains(key)) check(*schema, map, path);
      return true;
    });
  }

  template <class Combination>
  void check_alternatives(const Combination& schemas, const Json& value, const KeyPath& path) {
    bool any_matches = false;
    schemas.applyToSubschemas([&](size_t /*index*/, const Subschema* schema) {
      any_matches = matches(*schema, value);
      return !any_matches;
    });
    if (any_matches) return found_.push_back({Kind::several_alternatives, path});
    schemas.applyToSubschemas([&](size_t /*index*/, const Subschema* schema) {
      check(*schema, value, path);
      return true;
    });
    found_.push_back({Kind::no_alternative, path});
  }

  valijson::Validator validator_;
  std::vector<SchemaViolation> found_;
};

}  // namespace

Result<std::vector<SchemaViolation>> find_violations(const Value& schema, const Value& value) {
  const Json schema_json = json_of(schema);
  try {
    valijson::Schema parsed;
    valijson::SchemaParser().populateSchema(Adapter(schema_json), parsed);
    return ViolationFinder().find(parsed, json_of(value));
  } catch (const std::exception& thrown) {
    return caused_by(failure(Code::invalid, "its schema cannot be used"), thrown.what());
  }
}

}  // namespace rehome
