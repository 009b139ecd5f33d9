#include "rehome/kit.h"

#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "rehome/plugin.hpp"
#include "sdk/cpp/base/value.h"

namespace rehome {
namespace {

using sdk::Call;

// Parses its input stream into its result, and writes that to its output stream.
rehome_outcome reprint(Call& call) {
  const rehome_call& raw = *call.raw();
  if (raw.input == nullptr) return call.refuse(REHOME_WAIT, REHOME_CODE_NOT_FOUND, "no input");
  std::string json;
  std::array<char, 3> piece{};
  while (const int64_t count = raw.input->read(raw.input->self, piece.data(), piece.size()))
    json.append(piece.data(), count);
  if (raw.host->from_json(raw.result, json.data(), json.size()) != 0)
    return call.refuse(REHOME_FAIL, REHOME_CODE_CORRUPT, "not JSON", json);
  return raw.host->to_json(raw.result, raw.output) == 0 ? REHOME_OK : REHOME_UNKNOWN;
}

rehome_outcome forward(Call& call) {
  rehome_request request{
      .size = sizeof request, .hook = "clock", .args = call.raw()->args, .result = call.raw()->result};
  call.log(REHOME_LOG_INFO, call.is_wired("clock") ? "wired" : "off");
  const rehome_outcome outcome = call.invoke(request);
  return outcome == REHOME_OK ? outcome : call.refuse(outcome, request.code, "no clock");
}

rehome_outcome inspect(Call& call) {
  const sdk::View args = call.args();
  const sdk::Sink found = call.result();
  found.append().set_double(args["n"].as_double());
  found.append().set_int(args["absent"]["deeper"].at(3).as_int());
  found.append().set_bool(args["n"].as_bool());
  found.append().set_string(args["n"].as_string());
  found.append().set_string(args.key_at(1));
  found.append().set_int(static_cast<int64_t>(args["list"].count()));
  found.append().add("left").set_int(call.time_left_ms());
  return REHOME_OK;
}

sdk::Plugin describe() {
  return sdk::Plugin("probe", "1")
      .provide("reprint", reprint)
      .provide("forward", forward)
      .provide("inspect", inspect);
}

rehome_outcome serve_until_told(Call& call) {
  while (call.time_left_ms() > 0) std::this_thread::yield();
  call.log(REHOME_LOG_INFO, "told to end");
  return REHOME_OK;
}

sdk::Plugin describe_wrapper() {
  return sdk::Plugin("wrapper", "1").wraps().service(serve_until_told).provide("*", [](Call& call) {
    return call.next();
  });
}

TEST(KitForWrappers, AnyHookReachesTheWildcardAndAServiceIsToldToEnd) {
  rehome_kit* kit = rehome_kit_new(sdk::Export<describe_wrapper>::entry());
  ASSERT_EQ(rehome_kit_start(kit, "{}"), REHOME_OK);
  rehome_kit_answer(kit, "clock", REHOME_OK, REHOME_CODE_OTHER, "7");
  EXPECT_EQ(rehome_kit_call(kit, "clock", "{}"), REHOME_OK);
  EXPECT_STREQ(rehome_kit_last(kit).result, "7");
  EXPECT_EQ(rehome_kit_serve(kit, 2), REHOME_OK);
  EXPECT_STREQ(rehome_kit_last(kit).log, "info: told to end\n");
  rehome_kit_free(kit);
}

class Kit : public testing::Test {
 protected:
  Kit() { EXPECT_EQ(rehome_kit_start(kit, "{}"), REHOME_OK); }
  ~Kit() override { rehome_kit_free(kit); }

  rehome_outcome reprint(std::string_view json) const {
    rehome_kit_set_input(kit, json.data(), json.size());
    return rehome_kit_call(kit, "reprint", "null");
  }
  rehome_kit_seen last() const { return rehome_kit_last(kit); }

  rehome_kit* kit = rehome_kit_new(sdk::Export<describe>::entry());
};

TEST_F(Kit, ReadsAndWritesJsonAsTheRealHostDoes) {
  const char* page = REHOME_KIT_PAGE;
  for (const char* json :
       {page, " [ null , true,false, {}, [ ] ] ", "-0", "9223372036854775807", "-9223372036854775808",
        "[1.0, 0.1, -2.5E+3, 1e300, 0.30000000000000004]",
        R"("\"\\\/\b\f\n\r\t\u0000\u001f\u00e9\u20AC\ud83d\ude00 é")", R"({"":{"b":1,"a":2}})",
        R"({"$bytes":"ff00"})", R"({"$bytes":"6869"})", R"({"$bytes":"c080"})", R"({"$bytes":"eda080"})",
        R"({"$bytes":"e282"})", R"({"$bytes":1})"}) {
    ASSERT_EQ(reprint(json), REHOME_OK) << json;
    EXPECT_EQ(last().result, to_json(parse_json(json).value()));
    EXPECT_EQ(std::string(last().output, last().output_length), last().result);
  }
}

TEST_F(Kit, RefusesTheJsonThatTheRealHostRefuses) {
  const std::string deep = std::string(100, '[') + std::string(100, ']');
  for (const char* json : {"",
                           "[1,]",
                           "[1",
                           "{\"a\"}",
                           "{\"a\":1,}",
                           "{a:1}",
                           "01",
                           "1.",
                           "-",
                           "1e",
                           "1e999",
                           "tru",
                           "1 2",
                           "\"a",
                           "\"\\",
                           R"("\x")",
                           R"("\u12")",
                           R"("\ud83d")",
                           R"("\ude00")",
                           "\"\n\"",
                           "\"\xff\"",
                           R"({"$bytes":"f"})",
                           deep.c_str()}) {
    EXPECT_FALSE(parse_json(json)) << json;
    EXPECT_EQ(reprint(json), REHOME_FAIL) << json;
    EXPECT_STREQ(last().cause, json);
  }
}

TEST_F(Kit, LookupsOfWhatIsAbsentOrOfAnotherKindGiveEmptyValues) {
  rehome_kit_set_time_left(kit, 5);
  ASSERT_EQ(rehome_kit_call(kit, "inspect", R"({"n": 2, "list": [1, 2, 3]})"), REHOME_OK);
  EXPECT_STREQ(last().result, R"([2.0,0,false,"","list",3,{"left":5}])");
}

TEST_F(Kit, AnInputServesOneCall) {
  ASSERT_EQ(reprint("1"), REHOME_OK);
  EXPECT_EQ(rehome_kit_call(kit, "reprint", "null"), REHOME_WAIT);
  EXPECT_STREQ(last().reason, "no input");
  EXPECT_STREQ(last().output, "");
}

TEST_F(Kit, AHookIsOffUntilItHasAnAnswerAndTheLatestAnswerHolds) {
  EXPECT_EQ(rehome_kit_call(kit, "forward", "{}"), REHOME_WAIT);
  EXPECT_EQ(last().code, REHOME_CODE_NOT_WIRED);
  EXPECT_STREQ(last().log, "info: off\n");

  rehome_kit_answer(kit, "clock", REHOME_FAIL, REHOME_CODE_FORBIDDEN, "null");
  EXPECT_EQ(rehome_kit_call(kit, "forward", "{}"), REHOME_FAIL);
  EXPECT_EQ(last().code, REHOME_CODE_FORBIDDEN);

  rehome_kit_answer(kit, "clock", REHOME_OK, REHOME_CODE_OTHER, "[7]");
  EXPECT_EQ(rehome_kit_call(kit, "forward", R"({"a": 1})"), REHOME_OK);
  EXPECT_STREQ(last().result, "[7]");
  EXPECT_STREQ(last().requests, "clock {\"a\":1}\n");
  EXPECT_STREQ(last().log, "info: wired\n");
}

TEST_F(Kit, AMistakeInATestEndsItWithASentence) {
  const testing::ExitedWithCode failed(1);
  EXPECT_EXIT(rehome_kit_call(kit, "page", "{}"), failed, "does not provide page");
  EXPECT_EXIT(rehome_kit_call(kit, "forward", "{"), failed, "this is not JSON");
  EXPECT_EXIT(rehome_kit_start(kit, "{}"), failed, "has started already");
  EXPECT_EXIT(rehome_kit_load("./absent.so"), failed, "absent.so");
  EXPECT_EXIT(REHOME_CHECK(kit == nullptr), failed,
              "kit_test.cpp:[0-9]+: this does not hold: kit == nullptr");
}

}  // namespace
}  // namespace rehome
