#include <set>

#include "core/protocol/fleet.h"
#include "core/tools/console/routes.h"
#include "core/tools/operations/choices.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using Names = std::set<std::string>;

class OpenApi : public ::testing::Test {
 protected:
  // What a "$ref" points at, or else the value itself.
  const Value& resolved(const Value& value) const {
    if (value["$ref"].is_null()) return value;
    const Value* found = &document;
    for (const std::string_view step : split(std::string_view(value["$ref"].as_string()).substr(2), '/')) {
      found = &(*found)[step];
    }
    EXPECT_FALSE(found->is_null()) << value["$ref"].as_string();
    return *found;
  }

  // Every field of a schema and every value of its enums, each with the path to it.
  void outline(const Value& reference, const std::string& path, Names& names) const {
    const Value& schema = resolved(reference);
    for (const Value& choice : schema["anyOf"].items()) outline(choice, path, names);
    for (const Value& name : schema["enum"].items()) names.insert(path + " = " + name.as_string());
    if (!schema["items"].is_null()) outline(schema["items"], path + "[]", names);
    for (const std::string& field : schema["properties"].keys()) {
      names.insert(text("{}.{}", path, field));
      outline(schema["properties"][field], text("{}.{}", path, field), names);
    }
  }

  template <class T>
  void expect_documented(const char* name) const {
    Names real;
    Names documented;
    outline(schema_of<T>(), name, real);
    outline(document["components"]["schemas"][name], name, documented);
    for (const std::string& entry : real) EXPECT_TRUE(documented.contains(entry)) << "document " << entry;
    for (const std::string& entry : documented) EXPECT_TRUE(real.contains(entry)) << "there is no " << entry;
    EXPECT_FALSE(real.empty());
  }

  const Value& operation_of(const console::Route& route) const {
    return document["paths"][route.path][route.method == "GET" ? "get" : "post"];
  }

  Value document = must(parse_json(must(read_file(OPENAPI_FILE))));
};

TEST_F(OpenApi, HasExactlyTheRoutesOfTheTable) {
  size_t documented = 0;
  for (const Value& path : document["paths"].items()) {
    documented += path.keys().size() - (path.find("parameters") ? 1 : 0);
  }
  EXPECT_EQ(documented, console::routes().size());
  for (const console::Route& route : console::routes()) {
    SCOPED_TRACE(text("{} {}", route.method, route.path));
    const Value& operation = operation_of(route);
    EXPECT_FALSE(resolved(operation["responses"][std::to_string(route.status)])["content"].is_null());
    EXPECT_EQ(!resolved(operation["requestBody"]).is_null(),
              route.body != console::Body::none && route.body != console::Body::empty);
  }
}

TEST_F(OpenApi, HasEveryRefusalCodeUnderItsStatus) {
  const Names commands_only{"already_exists", "wrong_box",     "box_in_use",
                            "no_copy",        "may_not_start", "invalid_config"};
  std::map<int, Names> real;
  for (const std::string_view name : names_of<RefusalCode>()) {
    if (commands_only.contains(std::string(name))) continue;
    real[http_status(enum_named<RefusalCode>(name).value())].insert(text(".code = {}", name));
  }
  for (const console::Route& route : console::routes()) {
    for (auto [status, codes] : real) {
      // A route that changes nothing meets no gate.
      if (status == 409 && route.status == 200) continue;
      Names documented;
      const Value& response = resolved(operation_of(route)["responses"][std::to_string(status)]);
      outline(response["content"]["application/json"]["schema"], "", documented);
      codes.insert({".code", ".error"});
      ASSERT_EQ(documented, codes) << route.method << " " << route.path << " " << status;
    }
  }
}

TEST_F(OpenApi, HasTheFieldsAndValuesOfEveryBody) {
  expect_documented<View>("View");
  expect_documented<Plan>("Plan");
  expect_documented<BoxView>("Box");
  expect_documented<console::InstancePage>("InstancePage");
  expect_documented<console::InstanceDetails>("InstanceDetails");
  expect_documented<Overview>("Overview");
  expect_documented<console::DrainRequest>("DrainRequest");
  expect_documented<console::DrainProgress>("Drain");
  expect_documented<MoveChoice>("Choice");
  expect_documented<Event>("Event");
  expect_documented<Destination>("Destination");
  expect_documented<ResolveRequest>("Resolution");
}

}  // namespace
}  // namespace rehome::testing
