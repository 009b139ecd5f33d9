// URLs, settings, keys and signatures.
#include <gmock/gmock.h>

#include <cstdlib>

#include "plugins/stores/store-s3/request.h"
#include "plugins/stores/store-s3/role_keys.h"
#include "tests/kit/test_box.h"

namespace rehome::s3 {
namespace {

using rehome::testing::error_in;
using rehome::testing::eventually;
using rehome::testing::must;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

std::string address_of(const char* url) {
  const Location location = must(Location::parse(url));
  return text("{} {}{} {}", location.endpoint.tls ? "https" : "http", location.server(),
              location.path_of("k"), location.region);
}

TEST(RoleUrl, IsPlainHttpOnlyOnThisMachine) {
  const http::Url with_query = must(parse_role_url("http://127.0.0.1:81/v1/keys?id=1"));
  EXPECT_EQ(with_query.path + with_query.query, "/v1/keys?id=1");
  EXPECT_EQ(must(parse_role_url("https://keys.invalid")).path, "/");
  for (const char* url : {"http://keys.invalid/", "http://127.invalid/"})
    EXPECT_THAT(error_in(parse_role_url(url)).reason, HasSubstr("needs https"));
  for (const char* url : {"", "127.0.0.1", "http://127.0.0.1/a b"})
    EXPECT_THAT(error_in(parse_role_url(url)).reason, HasSubstr("is not a URL"));
}

TEST(S3Url, SaysWhereRequestsGo) {
  EXPECT_EQ(address_of("s3://b/p/q/?region=eu-west-1"), "https b.s3.eu-west-1.amazonaws.com/p/q/k eu-west-1");
  EXPECT_EQ(address_of("s3://b.c?region=cn-north-1"),
            "https s3.cn-north-1.amazonaws.com.cn/b.c/k cn-north-1");
  EXPECT_EQ(address_of("s3://b/p?endpoint=http://127.0.0.1:9000/"), "http 127.0.0.1:9000/b/p/k us-east-1");
  EXPECT_EQ(address_of("s3://b?endpoint=http%3A%2F%2F[::1]&region=auto"), "http [::1]/b/k auto");
  EXPECT_EQ(address_of("s3://b/?endpoint=https://S3.Test:443&addressing=virtual"),
            "https b.s3.test/k us-east-1");
}

TEST(S3Url, AMalformedOneIsRefusedAndNeverQuoted) {
  for (const char* url :
       {"s3://b", "s3://?region=r", "s3://id:hunter2@b?region=r", "s3://b?region=r&secret=hunter2",
        "s3://b?region=r&hunter2", "s3://b?endpoint=https://id:hunter2%40h", "s3://b?endpoint=hunter2",
        "s3://b?endpoint=https://h/hunter2", "s3://b?endpoint=http://h:0", "s3://b?endpoint=http://h:65536",
        "s3://b?endpoint=http://[", "s3://b?endpoint=http://", "s3://b/../p?region=r", "s3://b?region=a.b/c",
        "s3://b?region=r&region=s", "s3://b?region=r&addressing=dns", "hunter2://b?region=r",
        "s3://b?endpoint=http://127.0.0.1&addressing=virtual"}) {
    EXPECT_THAT(error_in(Location::parse(url)).str(),
                AllOf(HasSubstr("malformed"), Not(HasSubstr("hunter2"))));
  }
}

// Both are examples in Amazon's reference for Signature Version 4.
TEST(S3Signature, AgreesWithAmazonsExamples) {
  const Location location =
      must(Location::parse("s3://examplebucket?endpoint=https://s3.amazonaws.com&addressing=virtual"));
  const Credentials keys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  const auto signed_as = [&](const Request& request) {
    return sign(request, location, keys, must(Time::parse("2013-05-24T00:00:00Z")))
        .headers.at("authorization");
  };
  EXPECT_THAT(signed_as({"GET", "test.txt", {{"range", "bytes=0-9"}}}),
              EndsWith("f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
  EXPECT_THAT(signed_as({"GET", "", {}, {{"max-keys", "2"}, {"prefix", "J"}}}),
              EndsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

Result<Settings> settings_in(const char* json) { return Settings::parse(must(parse_json(json))); }

TEST(S3Settings, AStoresOwnEntryReplacesTheKeysAndInheritsTheRest) {
  const Settings settings = must(settings_in(R"({
    "access_key_id": "general", "secret_access_key": "s", "session_token": "t", "ca_file": "/ca.pem",
    "stores": [{"bucket": "uk", "endpoint": "https://uk.test", "profile": "uk"}, {"bucket": "uk", "timeout": "1s"}]})"));
  const Access& own = settings.access_to(must(Location::parse("s3://uk/p?endpoint=https://uk.test:443")));
  EXPECT_EQ(own.keys.profile + own.keys.access_key_id + own.keys.session_token, "uk");
  EXPECT_EQ(own.ca_file, "/ca.pem");
  const Access& namesake = settings.access_to(must(Location::parse("s3://uk?region=r")));
  EXPECT_EQ(namesake.keys.access_key_id, "general");
  EXPECT_EQ(namesake.timeout, 1s);
}

TEST(S3Settings, ThoseThatContradictOrLackSomethingAreRefused) {
  for (const char* json : {R"({"access_key_id": "id"})", R"({"session_token": "t"})",
                           R"({"ca_file": "ca.pem"})", R"({"profile": "p", "credential_process": ["x"]})",
                           R"({"timeout": "0"})", R"({"stores": [{"profile": "p"}]})"}) {
    EXPECT_FALSE(settings_in(json)) << json;
  }
}

class S3Keys : public ::testing::Test {
 protected:
  S3Keys() {
    for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE",
                             "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"})
      ::unsetenv(name);
    ::setenv("HOME", box.scratch().path().c_str(), 1);
  }

  Path write(const Path& name, const std::string& content) {
    must(write_durably(box.scratch() / name, content));
    return box.scratch() / name;
  }
  std::string keys_in(CredentialCache& ring) {
    const Result<Credentials> keys = ring.current(box.context());
    return keys ? text("{} {} {}", keys->id, keys->secret, keys->token) : keys.error().str();
  }
  std::string keys_from(const KeySource& source) {
    CredentialCache ring(source);
    return keys_in(ring);
  }
  static std::string answer(const std::string& id, const std::string& expiry) {
    return text(
        R"({{"Version": 1, "AccessKeyId": "{}", "SecretAccessKey": "s", "SessionToken": "t", "Expiration": "{}"}})",
        id, expiry);
  }

  rehome::testing::TestBox box;
};

TEST_F(S3Keys, ComeFromTheConfigThenTheEnvironmentThenTheSharedFiles) {
  EXPECT_THAT(keys_from({}), HasSubstr("set AWS_ACCESS_KEY_ID"));
  const Path printed = write("answer", answer("process", "2999-01-01T00:00:00+00:00"));
  write(".aws/config", text("[default]\ncredential_process = cat \"{}\"\n", printed));
  EXPECT_EQ(keys_from({}), "process s t");
  write(".aws/credentials",
        "[default]\naws_access_key_id=file\naws_secret_access_key=s\n"
        "[uk]\naws_access_key_id=uk\naws_secret_access_key=s\naws_session_token=t==\n");
  EXPECT_EQ(keys_from({}), "file s ");
  ::setenv("AWS_PROFILE", "uk", 1);
  EXPECT_EQ(keys_from({}), "uk s t==");
  ::setenv("AWS_ACCESS_KEY_ID", "env", 1);
  EXPECT_THAT(keys_from({}), HasSubstr("both a key id and a secret"));
  ::setenv("AWS_SECRET_ACCESS_KEY", "s", 1);
  EXPECT_EQ(keys_from({}), "env s ");
  EXPECT_EQ(keys_from({.profile = "default"}), "file s ");
  EXPECT_EQ(keys_from({"config", "s", "t"}), "config s t");
}

TEST_F(S3Keys, AProfileIsReadAsPeopleAndEditorsWriteIt) {
  const Path file =
      write("profiles",
            "\xEF\xBB\xBF# keys\r\n[ profile  uk ] ; ours\r\n  AWS_Access_Key_Id = id # new\r\n\r\n"
            "s3 =\r\n  aws_access_key_id = nested\r\naws_secret_access_key: a#b=\r\n"
            "[uk2]\r\naws_access_key_id = other");
  EXPECT_EQ(keys_from({.profile = "uk", .credentials_file = file}), "id a#b= ");
}

TEST_F(S3Keys, WhatCannotBeUsedIsNamedAndNeverQuoted) {
  const std::map<std::string, std::string> cases{
      {"[default]\nhunter2\n", "line 2"},
      {"[default]\naws_access_key_id = \"id\"\naws_secret_access_key = \"hunter2\"\n", "without quotes"},
      {"[default]\naws_access_key_id = a b\naws_secret_access_key = hunter2\n", "has a space"},
      {"[default]\nrole_arn = arn\nsource_profile = hunter2\n", "assume roles"},
      {"[default]\ncredential_process = echo hunter2\n", "not JSON"},
      {"[default]\ncredential_process = echo hunter2 >&2 && exit 3\n", "status 3"}};
  for (const auto& [content, words] : cases) {
    EXPECT_THAT(keys_from({.credentials_file = write("profiles", content)}),
                AllOf(HasSubstr(words), Not(HasSubstr("hunter2"))));
  }
}

TEST_F(S3Keys, AreKeptUntilTheyNearTheirEndOrAreRefused) {
  const Path printed = write("answer", answer("first", (Time::now() + 1s).str()));
  CredentialCache ring({.credential_process = {"cat", printed}});
  EXPECT_EQ(keys_in(ring), "first s t");
  write("answer", answer("second", "2999-01-01T01:00:00.123456+01:00"));
  EXPECT_TRUE(eventually([&] { return keys_in(ring) == "second s t"; }));
  write("answer", answer("third", "2999-01-01T00:00:00Z"));
  EXPECT_EQ(keys_in(ring), "second s t");
  ring.note_rejection();
  EXPECT_TRUE(eventually([&] { return keys_in(ring) == "third s t"; }));
}

}  // namespace
}  // namespace rehome::s3
