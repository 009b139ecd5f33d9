#include "core/host/schema.h"

#include <algorithm>
#include <set>

#include "core/config/setting.h"
#include "core/host/validator.h"

namespace rehome {
namespace {

using Schemas = std::vector<const Value*>;
using Violated = SchemaViolation::Kind;

std::string key_at(const Value& value, size_t index) {
  return value.kind() == Value::Kind::map ? value.keys()[index] : std::to_string(index);
}

const Value& value_at(const Value& top, std::span<const std::string> path) {
  if (path.empty()) return top;
  for (size_t i = 0; i < top.items().size(); ++i) {
    if (key_at(top, i) == path.front()) return value_at(top.items()[i], path.subspan(1));
  }
  return top[path.front()];
}

// Returns a copy of `top` that has `replacement` at `path`.
Value replaced(const Value& top, std::span<const std::string> path, const Value& replacement) {
  if (path.empty()) return replacement;
  Value copy = top.kind() == Value::Kind::map ? Value::map() : Value::list();
  for (size_t i = 0; i < top.items().size(); ++i) {
    Value& item = top.kind() == Value::Kind::map ? copy.add(top.keys()[i], {}) : copy.append({});
    const bool is_on_path = key_at(top, i) == path.front();
    item = is_on_path ? replaced(top.items()[i], path.subspan(1), replacement) : top.items()[i];
  }
  return copy;
}

// Whether the alternatives of anyOf and oneOf count as parts of a schema.
enum class Alternatives { include, skip };

// Adds `schema` to `found`, with every schema that it includes through $ref, allOf, anyOf or oneOf.
void collect_schemas(const Value& root, const Value& schema, Schemas& found,
                     Alternatives alternatives = Alternatives::include) {
  if (schema.kind() != Value::Kind::map || std::count(found.begin(), found.end(), &schema) > 0) return;
  found.push_back(&schema);
  if (const std::string& reference = schema["$ref"].as_string(); reference.starts_with('#')) {
    const std::vector<std::string_view> steps = split(reference, '/');
    collect_schemas(root, value_at(root, KeyPath(steps.begin() + 1, steps.end())), found, alternatives);
  }
  for (const std::string_view keyword : {"allOf", "anyOf", "oneOf"}) {
    if (keyword != "allOf" && alternatives == Alternatives::skip) continue;
    for (const Value& part : schema[keyword].items()) collect_schemas(root, part, found, alternatives);
  }
}

// Fills in the defaults of one schema, for with_defaults().
class DefaultFiller {
 public:
  explicit DefaultFiller(const Value& root) : root_(root) {}

  Value fill(const Value& value, const Schemas& schemas) {
    if (value.kind() != Value::Kind::list && value.kind() != Value::Kind::map) return value;
    const bool is_map = value.kind() == Value::Kind::map;
    Value filled = is_map ? Value::map() : Value::list();
    for (size_t i = 0; i < value.items().size(); ++i) {
      Value& item = is_map ? filled.add(value.keys()[i], {}) : filled.append({});
      item = fill(value.items()[i], is_map ? of_key(schemas, value.keys()[i]) : of_item(schemas, i));
    }
    if (!is_map) return filled;
    for (const Value* schema : schemas) {
      for (const std::string& key : (*schema)["properties"].keys()) {
        if (filled.find(key) == nullptr) add_default(filled, key, of_key(schemas, key));
      }
    }
    return filled;
  }

 private:
  void add_default(Value& map, const std::string& key, const Schemas& schemas) {
    for (const Value* schema : schemas) {
      const Value* given = schema->find("default");
      // A recursive schema could otherwise nest a default in itself for ever.
      if (given == nullptr || !open_defaults_.insert(given).second) continue;
      map.add(key, fill(*given, schemas));
      open_defaults_.erase(given);
      return;
    }
  }

  Schemas of_key(const Schemas& maps, const std::string& key) const {
    Schemas found;
    for (const Value* schema : maps) {
      if (const Value* property = (*schema)["properties"].find(key)) {
        collect_schemas(root_, *property, found, Alternatives::skip);
      } else if (schema->find("patternProperties") == nullptr) {
        collect_schemas(root_, (*schema)["additionalProperties"], found, Alternatives::skip);
      }
    }
    return found;
  }

  Schemas of_item(const Schemas& lists, size_t index) const {
    Schemas found;
    for (const Value* schema : lists) {
      const Value& items = (*schema)["items"];
      const bool is_by_position = items.kind() == Value::Kind::list && index < items.items().size();
      collect_schemas(root_, is_by_position ? items.items()[index] : items, found, Alternatives::skip);
    }
    return found;
  }

  const Value& root_;
  std::set<const Value*> open_defaults_;  // The defaults that are being filled in, one inside the other.
};

// Returns the values of `keyword` in all the schemas that describe the value at `path`. Messages take them
// from the schema as it was written, because valijson does not keep their order.
Schemas keyword_values(const Value& root, const KeyPath& path, std::string_view keyword) {
  Schemas here;
  collect_schemas(root, root, here);
  for (const std::string& step : path) {
    for (const Value* schema : std::exchange(here, {})) {
      const Value* property = (*schema)["properties"].find(step);
      collect_schemas(root, property != nullptr ? *property : (*schema)["additionalProperties"], here);
      collect_schemas(root, (*schema)["items"], here);
    }
  }
  Schemas values;
  for (const Value* schema : here) {
    if (const Value* found = schema->find(keyword)) values.push_back(found);
  }
  return values;
}

std::string join_values(const Schemas& values, std::string_view separator) {
  std::vector<std::string> words;
  for (const Value* each : values) {
    for (const Value& word : each->kind() == Value::Kind::list ? each->items() : std::vector{*each})
      words.push_back(word.kind() == Value::Kind::string ? word.as_string() : to_json(word));
  }
  return words.empty() ? "something else" : join(words, separator);
}

std::string advice_on_unknown_key(const Value& schema, const KeyPath& path) {
  config::Choices valid;
  for (const Value* properties : keyword_values(schema, {path.begin(), path.end() - 1}, "properties"))
    valid.insert(valid.end(), properties->keys().begin(), properties->keys().end());
  return valid.empty() ? "remove it" : config::suggest(path.back(), valid);
}

std::string message_for(const SchemaViolation& violation, const Value& schema, const Value& value) {
  const auto allowed = [&](std::string_view keyword, std::string_view separator) {
    return join_values(keyword_values(schema, violation.path, keyword), separator);
  };
  switch (violation.kind) {
    case Violated::unknown_key:
      return "unknown key; " + advice_on_unknown_key(schema, violation.path);
    case Violated::missing_key:
      return "this key is missing; add it";
    case Violated::wrong_type:
      return text("expected {}, but found {}", allowed("type", " or "),
                  codec::schema_of_kind(value_at(value, violation.path).kind())["type"].as_string());
    case Violated::not_in_enum:
      return "expected one of " + allowed("enum", ", ");
    case Violated::not_the_const:
      return "expected " + allowed("const", " or ");
    case Violated::not_the_pattern:
      return "it must match " + allowed("pattern", " and ");
    case Violated::no_alternative:
      return "it has none of the forms that the schema allows";
    case Violated::several_alternatives:
      return "it has several forms, and may have only one";
    case Violated::other:
      break;
  }
  std::string sentence = violation.sentence;
  if (sentence.ends_with('.')) sentence.pop_back();
  sentence.front() = static_cast<char>(std::tolower(sentence.front()));
  return sentence;
}

// When no alternative of an anyOf or a oneOf matches, the reasons why each one failed contradict each other.
// Only the outermost failed choice is reported, and nothing else about that value or its parts.
bool is_within_failed_choice(const SchemaViolation& violation, const std::vector<SchemaViolation>& all) {
  const KeyPath& path = violation.path;
  for (const SchemaViolation& choice : all) {
    if (choice.kind != Violated::no_alternative) continue;
    const bool is_itself = violation.kind == Violated::no_alternative && path == choice.path;
    if (!is_itself && std::ranges::mismatch(choice.path, path).in1 == choice.path.end()) return true;
  }
  return false;
}

// Returns the paths of the values that are not of an allowed type, or not one of the allowed values.
Result<std::set<KeyPath>> paths_of_wrong_values(const Value& schema, const Value& value) {
  std::set<KeyPath> paths;
  for (const SchemaViolation& violation : TRY(find_violations(schema, value))) {
    if (violation.kind == Violated::wrong_type || violation.kind == Violated::not_in_enum ||
        violation.kind == Violated::not_the_const)
      paths.insert(violation.path);
  }
  return paths;
}

}  // namespace

Result<std::vector<Mismatch>> mismatches_of(const Value& schema, const Value& value) {
  const std::vector<SchemaViolation> violations = TRY(find_violations(schema, value));
  std::vector<Mismatch> mismatches;
  std::set<std::pair<KeyPath, std::string>> seen;
  for (const SchemaViolation& violation : violations) {
    if (is_within_failed_choice(violation, violations)) continue;
    const std::string message = message_for(violation, schema, value);
    if (seen.emplace(violation.path, message).second) mismatches.push_back({violation.path, message});
  }
  return mismatches;
}

Result<Value> coerce_to_strings(const Value& schema, const Value& value, const Value& spellings) {
  Value coerced = value;
  for (const KeyPath& path : TRY(paths_of_wrong_values(schema, value))) {
    const Value& spelling = value_at(spellings, path);
    if (spelling.kind() != Value::Kind::string || value_at(value, path) == spelling) continue;
    Value tried = replaced(coerced, path, spelling);
    if (!TRY(paths_of_wrong_values(schema, tried)).contains(path)) coerced = std::move(tried);
  }
  return coerced;
}

Value with_defaults(const Value& schema, const Value& value) {
  Schemas top;
  collect_schemas(schema, schema, top, Alternatives::skip);
  return DefaultFiller(schema).fill(value, top);
}

}  // namespace rehome
