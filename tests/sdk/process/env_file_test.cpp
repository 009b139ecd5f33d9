#include "sdk/internal/env/env_file.h"

#include <gmock/gmock.h>

#include <random>

#include "sdk/internal/os/process.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Variables parsed(std::string_view content) { return must(parse_env_file(content, "app.env")); }

std::string value_in_shell(const std::string& content) {
  return must(run_command({.arguments = {"sh"}, .input = content + "\nprintf %s \"$A\""})).output;
}

TEST(EnvFile, ReadsWhatAShellReads) {
  for (const char* content : {
           "A=plain",
           "A=",
           "A=''",
           "  export   A=exported  # why",
           "A=1\nexport A",
           "export=1\nA=$export",
           "A=first\nA=last",
           "A=a=b==",
           "A=#ff0000",
           "A=x#y",
           "A= # nothing",
           "# it's a comment\n\nA=1",
           R"(A='$B `c` \n "d" # e')",
           R"(A="\$B \`c\` \"d\" \\ \n 'e' # f")",
           R"(A='it'\''s')",
           R"(A=one\ two\$)",
           R"(A=--name="x y"'z')",
           "A='one\ntwo\n'",
           "A=\"one\n# two\"",
           "A=one\\\ntwo",
           "A=\"one\\\ntwo\"",
           "B='x  y'\nA=$B/${B}z",
           "B='$C'\nA=\"<$B>\"",
           "A=1\nA=$A:2",
           "B=\nA=${B:-x y}${UNSET_NAME:-z}",
           "B=set\nA=${B:-other}",
           "A=5$",
           "A=\"5$ or $/ or $\"",
           "A=caf\xC3\xA9\xFF",
       }) {
    EXPECT_EQ(parsed(content).at("A"), value_in_shell(content)) << content;
  }
}

TEST(EnvFile, ReadsWhatHasOneMeaningThoughAShellWouldStumble) {
  EXPECT_EQ(parsed("A = 1\nB=two words \t\nC=pg://h/db?x=1&y=(2)\nD=-Xmx1g -Dx=y"),
            (Variables{{"A", "1"}, {"B", "two words"}, {"C", "pg://h/db?x=1&y=(2)"}, {"D", "-Xmx1g -Dx=y"}}));
}

TEST(EnvFile, AFileSavedOnWindowsReadsTheSame) {
  const std::string content = "A=1\n# note\nB='x\ny'\n\nC=\"z\" \nD=p\\\nq\n";
  EXPECT_EQ(parsed("\xEF\xBB\xBF" + replace_all(content, "\n", "\r\n")), parsed(content));
  EXPECT_EQ(parsed(content).size(), 4U);
}

TEST(EnvFile, RefusesWhatCouldBeMisreadByLineAndWithoutTheValue) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"A=$(hunter2)", "never run"},
      {"A=\"`hunter2`\"", "never run"},
      {"A=pa$hunter2", "no earlier line"},
      {"A=\"${hunter2}\"", "no earlier line"},
      {"A=$HOME", "no earlier line"},
      {"A=$2b$10$hunter2", "special meaning"},
      {"A=$'hunter2'", "special meaning"},
      {"A=${OK#hunter2}", "only ${NAME}"},
      {"A=${OK", "only ${NAME}"},
      {"A='hunter2\nB=2", "never closes"},
      {R"(A="hunter2\")", "never closes"},
      {"A=hunter2's\nB=it's", "inside a word"},
      {"A=1 B=hunter2", "two variables"},
      {"A=hunter2;B=2", "semicolon"},
      {"A=~/hunter2", "in full"},
      {"A=C:\\hunter2", "backslash"},
      {R"(A={"hunter2":1})", "drop these quotes"},
      {"hunter2", "NAME=VALUE"},
      {"export hunter2", "NAME=VALUE"},
      {"1A=hunter2", "NAME=VALUE"},
      {"A.B=hunter2", "NAME=VALUE"},
      {"A: hunter2", "NAME=VALUE"},
      {"# note\rA=hunter2", "carriage return"},
  };
  for (const auto& [line, why] : cases) {
    const Result<Variables> result = parse_env_file("OK='1\n'\n" + line, "app.env");
    ASSERT_FALSE(result) << line;
    EXPECT_THAT(result.error().reason, HasSubstr("app.env, line 3: ")) << line;
    EXPECT_THAT(result.error().reason, HasSubstr(why)) << line;
    EXPECT_THAT(result.error().str(), Not(HasSubstr("hunter2")));
  }
}

TEST(EnvFile, RefusesUtf16ByName) {
  EXPECT_THAT(error_in(parse_env_file({"A\0=\0", 4}, "app.env")).reason, HasSubstr("UTF-16"));
}

TEST(EnvFile, SizeIsBounded) {
  const std::string content((size_t{4} << 20U) + 1, '#');
  EXPECT_THAT(error_in(parse_env_file(content, "app.env")).reason, HasSubstr("larger than 4"));
}

TEST(EnvFile, ExpansionIsBounded) {
  std::string content = "A=x\n";
  for (int line = 0; line < 64; ++line) content += "A=$A$A\n";
  EXPECT_THAT(error_in(parse_env_file(content, "app.env")).reason, HasSubstr("1 MiB"));
}

TEST(EnvFile, WhatIsRenderedReadsBackHereAndInAShell) {
  constexpr std::string_view alphabet = "'\"\\$`\r\n\r\n #;~={}a1\xFF";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string value(random() % 12, ' ');
    for (char& c : value) c = alphabet[random() % alphabet.size()];
    const Variables variables{{"A", value}, {"export", value}};
    ASSERT_EQ(parsed(render_env_file(variables)), variables);
    if (round % 40 != 0) continue;
    ASSERT_EQ(value_in_shell(render_env_file(variables)), value);
  }
}

TEST(EnvFile, NamesAreThoseOfAShell) {
  for (const char* name : {"A", "_", "a_1"}) EXPECT_TRUE(is_variable_name(name)) << name;
  for (const char* name : {"", "1a", "a-b", "a b", "a="}) EXPECT_FALSE(is_variable_name(name)) << name;
}

}  // namespace
}  // namespace rehome::testing
