#include "core/host/schema.h"

#include <algorithm>
#include <set>

#include "core/config/setting.h"
#include "core/host/validator.h"

namespace rehome {
namespace {

using Mismatches = std::vector<Mismatch>;
using Schemas = std::vector<const Value*>;

// How the validator's sentences begin.
constexpr std::string_view unknown_key = "Object contains a property";
constexpr std::string_view missing_key = "Missing required property";
constexpr std::string_view wrong_type = "Value type not permitted";
constexpr std::string_view not_in_enum = "Failed to match against any enum";
constexpr std::string_view not_the_const = "Failed to match expected value";
constexpr std::string_view not_the_pattern = "Failed to match regex";
constexpr std::string_view no_choice = "Failed to validate against any";
constexpr std::string_view many_choices = "Failed to validate against exactly one";
constexpr std::string_view repetition = "Failed to validate";

std::string key_at(const Value& value, size_t index) {
  return value.kind() == Value::Kind::map ? value.keys()[index] : std::to_string(index);
}

const Value& value_at(const Value& top, std::span<const std::string> trail) {
  if (trail.empty()) return top;
  for (size_t i = 0; i < top.items().size(); ++i) {
    if (key_at(top, i) == trail.front()) return value_at(top.items()[i], trail.subspan(1));
  }
  return top[trail.front()];
}

// With no replacement, the item is left out.
Value replaced(const Value& top, std::span<const std::string> trail, const Value* replacement) {
  if (trail.empty()) return *replacement;
  Value copy = top.kind() == Value::Kind::map ? Value::map() : Value::list();
  for (size_t i = 0; i < top.items().size(); ++i) {
    const bool on_trail = key_at(top, i) == trail.front();
    if (on_trail && trail.size() == 1 && replacement == nullptr) continue;
    Value& item = top.kind() == Value::Kind::map ? copy.add(top.keys()[i], {}) : copy.append({});
    item = on_trail ? replaced(top.items()[i], trail.subspan(1), replacement) : top.items()[i];
  }
  return copy;
}

// Adds `schema`, and those that it refers to or is made of.
void unfold(const Value& root, const Value& schema, Schemas& found) {
  if (schema.kind() != Value::Kind::map || std::count(found.begin(), found.end(), &schema) > 0) return;
  found.push_back(&schema);
  if (const std::string& reference = schema["$ref"].as_string(); reference.starts_with('#')) {
    const std::vector<std::string_view> steps = split(reference, '/');
    unfold(root, value_at(root, KeyPath(steps.begin() + 1, steps.end())), found);
  }
  for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
    for (const Value& part : schema[keyword].items()) unfold(root, part, found);
  }
}

// What the schemas that describe the end of `trail` give for `keyword`.
Schemas said_at(const Value& root, const KeyPath& trail, std::string_view keyword) {
  Schemas here;
  unfold(root, root, here);
  for (const std::string& step : trail) {
    for (const Value* schema : std::exchange(here, {})) {
      const Value* property = (*schema)["properties"].find(step);
      unfold(root, property != nullptr ? *property : (*schema)["additionalProperties"], here);
      unfold(root, (*schema)["items"], here);
    }
  }
  Schemas said;
  for (const Value* schema : here) {
    if (const Value* found = schema->find(keyword)) said.push_back(found);
  }
  return said;
}

std::string listed(const Schemas& said, std::string_view separator) {
  std::vector<std::string> words;
  for (const Value* each : said) {
    for (const Value& word : each->kind() == Value::Kind::list ? each->items() : std::vector{*each})
      words.push_back(word.kind() == Value::Kind::string ? word.as_string() : to_json(word));
  }
  return words.empty() ? "something else" : join(words, separator);
}

// The place of the key that the validator's sentence quotes.
KeyPath trail_to_key(const Mismatch& raw) {
  const size_t colon = raw.what.find(": '");
  const size_t begin = raw.what.starts_with(unknown_key) ? colon + 3 : raw.what.find('\'') + 1;
  KeyPath trail = raw.trail;
  trail.push_back(raw.what.substr(begin, raw.what.rfind('\'') - begin));
  return trail;
}

Mismatch of_unknown_key(const Value& schema, const Mismatch& raw) {
  config::Choices valid;
  for (const Value* properties : said_at(schema, raw.trail, "properties"))
    valid.insert(valid.end(), properties->keys().begin(), properties->keys().end());
  const KeyPath trail = trail_to_key(raw);
  return {trail, "unknown key; " + (valid.empty() ? "remove it" : config::suggest(trail.back(), valid))};
}

Mismatch in_plain_words(const Value& schema, const Value& value, const Mismatch& raw) {
  const auto said = [&](std::string_view keyword, std::string_view separator) {
    return listed(said_at(schema, raw.trail, keyword), separator);
  };
  if (raw.what.starts_with(unknown_key)) return of_unknown_key(schema, raw);
  if (raw.what.starts_with(missing_key)) return {trail_to_key(raw), "this key is missing; add it"};
  if (raw.what.starts_with(not_in_enum)) return {raw.trail, "expected one of " + said("enum", ", ")};
  if (raw.what.starts_with(not_the_const)) return {raw.trail, "expected " + said("const", " or ")};
  if (raw.what.starts_with(not_the_pattern)) return {raw.trail, "it must match " + said("pattern", " and ")};
  if (raw.what.starts_with(no_choice)) return {raw.trail, "it has none of the forms that the schema allows"};
  if (raw.what.starts_with(many_choices)) return {raw.trail, "it has several forms, and may have only one"};
  if (raw.what.starts_with(wrong_type)) {
    const Value found = codec::schema_of_kind(value_at(value, raw.trail).kind());
    return {raw.trail, text("expected {}, but found {}", said("type", " or "), found["type"].as_string())};
  }
  std::string sentence = raw.what;
  if (sentence.ends_with('.')) sentence.pop_back();
  sentence.front() = static_cast<char>(std::tolower(sentence.front()));
  return {raw.trail, sentence};
}

bool lies_below(const KeyPath& inner, const KeyPath& outer) {
  return inner.size() >= outer.size() && std::equal(outer.begin(), outer.end(), inner.begin());
}

bool is_repetition(const Mismatch& raw) {
  return raw.what.starts_with(repetition) && !raw.what.starts_with(no_choice) &&
         !raw.what.starts_with(many_choices);
}

// The validator repeats each finding for all that contains it, and says why each form of a choice failed.
bool is_noise(const Mismatch& raw, const Mismatches& all) {
  for (const Mismatch& other : all) {
    if (&other == &raw) continue;
    if (is_repetition(raw) && !is_repetition(other) && lies_below(other.trail, raw.trail)) return true;
    const bool is_same_choice = raw.what.starts_with(no_choice) && raw.trail == other.trail;
    if (other.what.starts_with(no_choice) && lies_below(raw.trail, other.trail) && !is_same_choice)
      return true;
  }
  return false;
}

}  // namespace

Result<Mismatches> mismatches_of(const Value& schema, const Value& value) {
  Mismatches found;
  std::set<std::pair<KeyPath, std::string>> seen;
  // Each round takes out the unknown keys that it was told of, to hear of the next ones.
  for (Value rest = value;;) {
    const Value before = rest;
    const Mismatches all = TRY(validate(schema, before));
    for (const Mismatch& raw : all) {
      if (is_noise(raw, all)) continue;
      const Mismatch plain = in_plain_words(schema, before, raw);
      if (!seen.emplace(plain.trail, plain.what).second) continue;
      found.push_back(plain);
      if (raw.what.starts_with(unknown_key)) rest = replaced(rest, plain.trail, nullptr);
    }
    if (rest == before) return found;
  }
}

Result<Value> coerce_to_strings(const Value& schema, const Value& value, const Value& spellings) {
  const auto misfits_in = [&](const Value& tried) -> Result<std::set<KeyPath>> {
    std::set<KeyPath> trails;
    for (const Mismatch& raw : TRY(validate(schema, tried))) {
      if (raw.what.starts_with(wrong_type) || raw.what.starts_with(not_in_enum) ||
          raw.what.starts_with(not_the_const))
        trails.insert(raw.trail);
    }
    return trails;
  };
  Value fitted = value;
  for (const KeyPath& trail : TRY(misfits_in(value))) {
    const Value& spelling = value_at(spellings, trail);
    if (spelling.kind() != Value::Kind::string || value_at(value, trail) == spelling) continue;
    Value tried = replaced(fitted, trail, &spelling);
    if (!TRY(misfits_in(tried)).contains(trail)) fitted = std::move(tried);
  }
  return fitted;
}

}  // namespace rehome
