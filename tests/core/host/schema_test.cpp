#include <gmock/gmock.h>

#include "core/host/schema.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

struct SchemaCase {
  const char* schema;
  const char* value;
  std::vector<std::string> messages;  // Each is "PATH: what is wrong".
};

std::vector<std::string> messages_for(const char* schema, const char* value) {
  std::vector<std::string> messages;
  for (const Mismatch& mismatch : must(mismatches_of(must(parse_json(schema)), must(parse_json(value)))))
    messages.push_back(text("{}: {}", join(mismatch.trail, "."), mismatch.what));
  return messages;
}

void expect_messages(std::initializer_list<SchemaCase> cases) {
  for (const SchemaCase& each : cases)
    EXPECT_EQ(messages_for(each.schema, each.value), each.messages) << each.schema << " on " << each.value;
}

TEST(Schema, AWrongScalarIsToldWhatWasExpectedAndIsNeverQuoted) {
  expect_messages({
      {R"({"type": "string"})", R"("x")", {}},
      {R"({"type": ["string", "array"]})", "7", {": expected string or array, but found integer"}},
      {R"({"enum": ["b", "a", 3]})", R"("secret")", {": expected one of b, a, 3"}},
      {R"({"const": true})", "0", {": expected true"}},
      {R"({"pattern": "^[a-z]+$"})", R"("Secret")", {": it must match ^[a-z]+$"}},
      {R"({"type": "integer", "enum": [1]})",
       "0.5",
       {": expected one of 1", ": expected integer, but found number"}},
      {R"({"minimum": 1})", "0", {": expected number greater than or equal to 1.000000"}},
      {R"({"minLength": 4})", R"("abc")", {": string should be no fewer than 4 characters in length"}},
      {R"({"format": "date"})", R"("today")", {": string should be a valid date"}},
      {R"({"not": {"type": "null"}})",
       "null",
       {": target should not validate against schema specified in 'not' constraint"}},
  });
}

std::string filled(const char* schema, const char* value) {
  return to_json(with_defaults(must(parse_json(schema)), must(parse_json(value))));
}

TEST(Schema, ADefaultFillsOnlyAKeyThatIsAbsent) {
  const char* schema = R"({"properties": {"a": {"default": 1}, "b": {"default": [true]}, "c": {}}})";
  EXPECT_EQ(filled(schema, "{}"), R"({"a":1,"b":[true]})");
  EXPECT_EQ(filled(schema, R"({"a": 0, "b": null})"), R"({"a":0,"b":null})");
  EXPECT_EQ(filled(schema, "[]"), "[]");
}

TEST(Schema, DefaultsReachIntoMapsListsAndReferencesButNotIntoAlternatives) {
  const char* schema = R"({
    "definitions": {"peer": {"properties": {"port": {"default": 80}}}},
    "properties": {"absent": {"$ref": "#/definitions/peer"},
                   "made": {"default": {}, "allOf": [{"$ref": "#/definitions/peer"}]},
                   "list": {"items": {"$ref": "#/definitions/peer"}},
                   "pair": {"items": [{}, {"$ref": "#/definitions/peer"}]},
                   "named": {"additionalProperties": {"$ref": "#/definitions/peer"}},
                   "either": {"anyOf": [{"$ref": "#/definitions/peer"}]}}})";
  EXPECT_EQ(filled(schema, "{}"), R"({"made":{"port":80}})");
  EXPECT_EQ(filled(schema, R"({"made": 1, "list": [{}, {"port": 1}], "pair": [{}, {}]})"),
            R"({"made":1,"list":[{"port":80},{"port":1}],"pair":[{},{"port":80}]})");
  EXPECT_EQ(filled(schema, R"({"made": 1, "named": {"x": {}}, "either": {}})"),
            R"({"made":1,"named":{"x":{"port":80}},"either":{}})");
}

TEST(Schema, ARecursiveDefaultIsNotNestedInItself) {
  EXPECT_EQ(filled(R"({"properties": {"child": {"default": {}, "$ref": "#"}}})", "{}"), R"({"child":{}})");
}

TEST(Schema, EveryUnknownAndEveryMissingKeyIsNamed) {
  expect_messages({
      {R"({"properties": {"url": {}}, "required": ["url"], "additionalProperties": false})",
       R"({"uri": 1})",
       {"uri: unknown key; did you mean 'url'?", "url: this key is missing; add it"}},
      {R"({"additionalProperties": false})",
       R"({"a": 1, "it's: 'b'": 2})",
       {"a: unknown key; remove it", "it's: 'b': unknown key; remove it"}},
      {R"({"patternProperties": {"^x-": {"minimum": 2}}, "additionalProperties": false})",
       R"({"x-a": 1, "y": 1})",
       {"x-a: expected number greater than or equal to 2.000000", "y: unknown key; remove it"}},
      {R"({"dependencies": {"user": ["password"], "key": {"required": ["id"]}}})",
       R"({"user": 1, "key": 1})",
       {": missing dependency 'password'", "id: this key is missing; add it"}},
      {R"({"required": ["a"], "additionalProperties": false})", "[1]", {}},
  });
}

TEST(Schema, AFaultDeepInAValueIsReportedOnceAtItsOwnPath) {
  expect_messages({
      {R"({"properties": {"routes": {"items": {"$ref": "#/definitions/route"}}},
           "definitions": {"route": {"properties": {"url": {"type": "string"}}, "required": ["url"]}}})",
       R"({"routes": [{"url": "a"}, {}, {"url": []}]})",
       {"routes.1.url: this key is missing; add it", "routes.2.url: expected string, but found array"}},
      {R"({"type": "object", "additionalProperties": {"$ref": "#"}})",
       R"({"a": {"b": 1}})",
       {"a.b: expected object, but found integer"}},
      {R"({"items": {"enum": ["a"]}, "uniqueItems": true})",
       R"(["a", "a", "b"])",
       {"2: expected one of a", ": elements at indexes #0 and #1 violate uniqueness constraint"}},
      {R"({"items": [{}], "additionalItems": {"required": ["a"]}})",
       "[1, {}]",
       {"1.a: this key is missing; add it"}},
      {R"({"items": [{"required": ["a"]}]})", "[{}]", {"0.a: this key is missing; add it"}},
      {R"({"allOf": [{"required": ["a"]}, {"required": ["a", "b"]}]})",
       R"({"a": 1})",
       {"b: this key is missing; add it"}},
      {R"({"if": {"required": ["tls"]}, "then": {"required": ["key"]}})",
       R"({"tls": 1})",
       {"key: this key is missing; add it"}},
      {R"({"if": {"required": ["tls"]}, "else": {"required": ["port"]}})",
       "{}",
       {"port: this key is missing; add it"}},
  });
}

TEST(Schema, AFailedChoiceIsOneMessage) {
  const std::string none = ": it has none of the forms that the schema allows";
  expect_messages({
      {R"({"anyOf": [{"type": "string"}, {"type": "null"}]})", "null", {}},
      {R"({"properties": {"a": {"anyOf": [{"required": ["b"]}, {"type": "null"}]}}, "required": ["c"]})",
       R"({"a": {}})",
       {"a" + none, "c: this key is missing; add it"}},
      {R"({"oneOf": [{"items": {"anyOf": [{"type": "null"}]}}, {"type": "null"}]})", "[1]", {none}},
      {R"({"oneOf": [{"required": ["a"]}], "additionalProperties": false})", R"({"b": 1})", {none}},
      {R"({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
       R"({"a": 1, "b": 1})",
       {": it has several forms, and may have only one"}},
  });
}

TEST(Schema, AValueIsRefusedEvenWhenNoKeywordSaysWhy) {
  expect_messages({
      {"false", "1", {": the schema does not allow it"}},
      {R"({"propertyNames": {"pattern": "^a"}})", R"({"b": 1})", {": the schema does not allow it"}},
      {R"({"properties": {"a": false}})",
       R"({"a": 1})",
       {": failed to validate against schema associated with property name 'a'"}},
  });
}

TEST(Schema, OneThatCannotBeUsedIsAnError) {
  for (const char* schema : {R"({"type": "text"})", R"({"$ref": "#/absent"})", R"({"pattern": "("})"}) {
    EXPECT_EQ(error_in(mismatches_of(must(parse_json(schema)), Value::string("x"))).reason,
              "its schema cannot be used");
  }
}

TEST(Schema, AScalarBecomesItsSpellingOnlyWhereThatMakesItValid) {
  const Value schema = must(parse_json(R"({"properties": {
      "a": {"type": "string"}, "b": {"enum": ["true"]}, "c": {"anyOf": [{"type": "null"}, {"const": "7"}]},
      "d": {"type": ["integer", "string"]}, "e": {"type": "boolean"}}})"));
  const Value typed = must(parse_json(R"({"a": 1.10, "b": true, "c": 7, "d": 8, "e": 9})"));
  const Value spellings = must(parse_json(R"({"a": "1.10", "b": "true", "c": "7", "d": "8", "e": "9"})"));
  EXPECT_EQ(to_json(must(coerce_to_strings(schema, typed, spellings))),
            R"({"a":"1.10","b":"true","c":"7","d":8,"e":9})");
}

}  // namespace
}  // namespace rehome::testing
