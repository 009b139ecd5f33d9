// tests/e2e/test_env_formats.py compares the formats with their real readers.
#include "sdk/internal/env/env_file.h"

#include <gmock/gmock.h>

#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::array all_formats{EnvFormat::shell, EnvFormat::systemd, EnvFormat::dotenv};

EnvFile read_as(EnvFormat format, std::string_view content) {
  return must(read_env_file(content, "app.env", format));
}

TEST(EnvFormats, AFileWithOneMeaningGetsTheFirstFormatThatReadsIt) {
  const std::vector<std::tuple<std::string, EnvFormat, Variables>> cases{
      {"", EnvFormat::shell, {}},
      {"A=1\nB=\"two words\"\nC='$raw'", EnvFormat::shell, {{"A", "1"}, {"B", "two words"}, {"C", "$raw"}}},
      {"export A=1 # note\nB=${A}2\n# end \\\nC=3", EnvFormat::shell, {{"A", "1"}, {"B", "12"}, {"C", "3"}}},
      {"A='${literal}'", EnvFormat::shell, {{"A", "${literal}"}}},
      {"A=\"one\r\ntwo\"\r\n", EnvFormat::shell, {{"A", "one\ntwo"}}},
      {"A=caf\xE9", EnvFormat::shell, {{"A", "caf\xE9"}}},
      {"A=it's", EnvFormat::dotenv, {{"A", "it's"}}},
      {"a.b=1\nB=2", EnvFormat::dotenv, {{"a.b", "1"}, {"B", "2"}}},
      {"BARE\nB=2", EnvFormat::dotenv, {{"B", "2"}}},
      {"; note\n;A=0\nB=2 #3", EnvFormat::systemd, {{"B", "2 #3"}}},
  };
  for (const auto& [content, format, variables] : cases) {
    const EnvFile file = must(detect_env_format(content, "app.env"));
    EXPECT_EQ(file.format, format) << content;
    EXPECT_EQ(file.variables, variables) << content;
  }
}

TEST(EnvFormats, AnyOtherFileIsRefusedWithItsLineAndTheFlagAndWithoutTheValue) {
  for (const char* lines : {
           "A=hunter2 #1",
           "A=hunter2 #1\na.b=1",
           R"(A="hunter2\n")",
           "A=C:\\hunter2",
           "A=${OK}hunter2",
           "A=$OK/hunter2",
           // A shell would expand or run these, so they are not simply literal.
           "A=$HOME/hunter2",
           "A=$(hunter2)",
           "A=`hunter2`",
           "A=~/hunter2",
           "A=hunter2; export A",
           "export A=1 B=hunter2",
           R"(A={"hunter2": "${HOME}"})",
           // systemd would read these, to no purpose.
           "A: hunter2",
           "[hunter2]",
           ". /etc/hunter2",
           "A=\"hunter2\" B=2",
           "A='hunter2",
           "# note \\\nA=hunter2",
       }) {
    const Result<EnvFile> file = detect_env_format(text("OK='1\n'\n{}", lines), "app.env");
    ASSERT_FALSE(file) << lines;
    EXPECT_THAT(file.error().str(),
                AllOf(HasSubstr("app.env, line 3: "), HasSubstr("--env-format"), Not(HasSubstr("hunter2"))))
        << lines;
  }
}

TEST(EnvFormats, AByteOrderMarkCrlfAndAMissingLastNewlineChangeNothing) {
  const Variables expected{{"A", "1"}, {"B", "x y"}, {"C", "z"}};
  for (const char* content : {"\xEF\xBB\xBF"
                              "A=1\r\n# note\r\n\r\nB='x y' \r\nC=z\r\n",
                              "A=1\nB=\"x y\"\nC=z", "A=1\nB=x y\nC='z'"}) {
    for (const EnvFormat format : all_formats)
      EXPECT_EQ(read_as(format, content).variables, expected) << content;
    EXPECT_EQ(must(detect_env_format(content, "app.env")).variables, expected) << content;
  }
}

TEST(EnvFormats, ALineThatSetsNothingOrDependsOnTheLibraryGetsAWarning) {
  EXPECT_THAT(read_as(EnvFormat::systemd, "A=1\r\nexport B=2\r\na.b=3\r\nbare").warnings,
              ElementsAre(HasSubstr("line 2: it sets nothing"), HasSubstr("line 3: it sets nothing"),
                          HasSubstr("line 4: it has no =")));
  EXPECT_THAT(read_as(EnvFormat::dotenv, "A=\"1\\n\" # note\nB=x#y\nC='${A}'\nD=${A}").warnings,
              ElementsAre(HasSubstr("line 2: dotenv libraries disagree"),
                          HasSubstr("line 3: dotenv libraries disagree")));
}

TEST(EnvFormats, WhatTheRealReaderWouldSwallowOrTakeFromElsewhereIsRefused) {
  const std::vector<std::tuple<EnvFormat, std::string, std::string>> cases{
      {EnvFormat::systemd, "A=\"hunter2\nB=2", "never closes"},
      {EnvFormat::systemd, "A=hunter2\xE9", "UTF-8"},
      {EnvFormat::systemd, "# note \\\nA=hunter2", "version 254"},
      {EnvFormat::dotenv, "A='hunter2", "never closes"},
      {EnvFormat::dotenv, "A='hunter2' more", "after the closing quote"},
      {EnvFormat::dotenv, "A=${hunter2}", "no earlier line"},
      {EnvFormat::dotenv, "A=hunter2\xE9", "UTF-8"},
      {EnvFormat::dotenv, "A: hunter2", "NAME=VALUE"},
  };
  for (const auto& [format, line, why] : cases) {
    EXPECT_THAT(error_in(read_env_file("OK=1\n" + line, "app.env", format)).str(),
                AllOf(HasSubstr("app.env, line 2: "), HasSubstr(why), Not(HasSubstr("hunter2"))));
  }
}

TEST(EnvFormats, DotenvExpansionIsBounded) {
  std::string content = "A=x\n";
  for (int line = 0; line < 64; ++line) content += "A=${A}${A}\n";
  EXPECT_THAT(error_in(read_env_file(content, "app.env", EnvFormat::dotenv)).reason, HasSubstr("1 MiB"));
}

}  // namespace
}  // namespace rehome::testing
