#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/store/document.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

REHOME_ENUM(Colour, red, green)

struct Sample {
  static constexpr int64_t format = 1;
  Colour colour = Colour::red;
  Path path;
  std::optional<Time> at;
  std::map<std::string, std::vector<int64_t>> lists;
  Duration wait = 5s;
  REHOME_FIELDS(colour, path, at, lists, wait)
};

TEST(Documents, KeepAnyBytesAndDifferAtEachWrite) {
  const Sample sample{
      Colour::green, "caf\xe9\n\xed\xa0\x80", Time{1'767'225'600'123}, {{"a", {INT64_MIN, INT64_MAX}}}};
  const std::string bytes = to_document(sample);
  EXPECT_TRUE(is_utf8(bytes));
  EXPECT_NE(bytes.find("2026-01-01T00:00:00.123Z"), std::string::npos);
  EXPECT_TRUE(encode(must(from_document<Sample>(bytes, "it"))) == encode(sample));
  EXPECT_NE(to_document(sample), bytes);
}

TEST(Documents, MayGainAndLackFieldsButNeverGuessAnEnum) {
  EXPECT_EQ(must(from_document<Sample>(R"({"format": 1, "colour": "red", "later": 1})", "it")).wait, 5s);
  EXPECT_EQ(error_in(from_document<Sample>(R"({"format": 1})", "it")).reason,
            "it is unreadable (colour is missing)");
  EXPECT_EQ(
      error_in(from_document<Sample>(R"({"format": 1, "colour": "red", "wait": "secret"})", "it")).reason,
      "it is unreadable (in wait: it is of type string, not integer)");
}

TEST(Json, IsReadAndWrittenAlikeInBothStyles) {
  const std::string json =
      R"({"a\"\n":[null,true,-1,0.5,"","é\\\u0001",{"$bytes":"ff00"},[],{}],"$bytes":1.8446744073709552e+19})";
  const Value value = must(parse_json(json));
  EXPECT_EQ(value["a\"\n"].items().at(6).as_string(), std::string("\xff\0", 2));
  EXPECT_EQ(to_json(value), json);
  EXPECT_TRUE(must(parse_json(to_json(value, JsonStyle::indented))) == value);
  EXPECT_EQ(to_json(must(parse_json(R"({"a": 1, "b": 2, "a": 3})"))), R"({"a":3,"b":2})");
}

TEST(Json, ThatIsMalformedIsRefused) {
  for (const char* json : {"", "{", "[1] 2", R"({"$bytes": "f"})", R"([{"$bytes": "FF"}])", "\"\xff\""})
    EXPECT_FALSE(parse_json(json)) << json;
}

TEST(Json, ThatIsNestedWithoutEndIsRefused) {
  EXPECT_FALSE(parse_json(std::string(100'000, '[') + std::string(100'000, ']')));
}

TEST(Json, GivesARepeatedKeyItsLastValueInAMapOfAnySize) {
  for (const size_t size : {2, 32, 33, 100}) {
    std::string json = "{";
    for (size_t key = 0; key < size; ++key) json += text("\"{}\":0,", key);
    const Value map = must(parse_json(json + "\"1\":7}"));
    EXPECT_EQ(map.keys().size(), size);
    EXPECT_EQ(map["1"].as_int(), 7);
  }
}

TEST(Durations, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(must(parse_duration("1h30m")), 90min);
  EXPECT_EQ(must(parse_duration(" 1.5 s ")), 1500ms);
  EXPECT_EQ(format_duration(must(parse_duration("90061001ms"))), "1d1h1m1s1ms");
  for (const char* bad : {"", "5", "s", "-1s", "1.2.3s", "1w", "99999999999d"})
    EXPECT_FALSE(parse_duration(bad)) << bad;
}

TEST(Text, CannotDriveATerminal) {
  EXPECT_EQ(escape_controls("\x1b[2J\xc3\xa9\xff"), "\\x1b[2J\xc3\xa9\\xff");
  EXPECT_EQ(escape_controls("\xc2\x9b\xc2\xa9"), "\\xc2\\x9b\xc2\xa9");
}

TEST(Files, ARenameReplacesNothingAndKeepsAReadOnlyDirectorysMode) {
  const ScratchDir scratch;
  must(write_durably(scratch / "a/shut/file", "kept"));
  must(make_directories(scratch / "b/taken"));
  ASSERT_EQ(::chmod((scratch / "a/shut").c_str(), 0555), 0);
  EXPECT_EQ(error_in(rename_durably(scratch / "a/shut", scratch / "b/taken")).code, Code::conflict);
  must(rename_durably(scratch / "a/shut", scratch / "b/free"));
  EXPECT_EQ(must(inspect(scratch / "b/free"))->st_mode & 07777U, 0555U);
  EXPECT_EQ(must(read_file(scratch / "b/free/file")), "kept");
}

TEST(Files, RemovingATreeFollowsNoSymlink) {
  const ScratchDir scratch;
  must(write_durably(scratch / "precious/file", "kept"));
  must(make_directories(scratch / "tree"));
  std::filesystem::create_symlink(scratch / "precious", scratch / "tree/link");
  must(remove_durably(scratch / "tree"));
  EXPECT_EQ(must(list_directory(scratch.path())), std::vector<std::string>{"precious"});
  EXPECT_EQ(must(read_file(scratch / "precious/file")), "kept");
}

TEST(Files, ALockExcludesOthersUntilItsOwnerEnds) {
  const ScratchDir scratch;
  {
    const FileLock lock = must(FileLock::take(scratch / "lock"));
    EXPECT_EQ(error_in(FileLock::try_take(scratch / "lock")).code, Code::conflict);
  }
  EXPECT_TRUE(FileLock::try_take(scratch / "lock"));
}

TEST(Deadline, OneThatIsAMillenniumAwayHasNotPassed) {
  EXPECT_GT(Deadline(24h * 365 * 1000).left(), 24h * 365 * 99);
  EXPECT_GT(Deadline(Duration::max()).left(), 24h * 365 * 99);
  EXPECT_TRUE(Deadline(Duration::min()).passed());
}

}  // namespace
}  // namespace rehome::testing
