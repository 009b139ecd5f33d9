// The plugin against a server that fails, lies or departs from S3.
#include <gmock/gmock.h>

#include <future>

#include "core/host/wiring.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/test_box.h"
#include "tests/plugins/stores/store-s3/scripted_server.h"

namespace rehome::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Script = ScriptedServer::Script;

constexpr int64_t mebibyte = int64_t{1} << 20U;

Script saying(const Said& said) {
  return [said](Heard&) { return said; };
}

std::string wired_with(const std::string& more) {
  return text(
      "plugins: {{store-s3: {{library: store-s3, config: {{access_key_id: id, secret_access_key: hunter2, "
      "session_token: opensesame, {}}}}}}}",
      more);
}

class FaultyS3 : public ::testing::Test {
 protected:
  explicit FaultyS3(const std::string& settings = "retry_for: 1m, timeout: 1m") : box(wired_with(settings)) {}

  Result<ObjectVersion> put(std::string_view bytes, PutCondition condition = PutCondition::always,
                            const std::string& version = "") {
    return box.context().call(hooks::store_put, {url, "object", condition, version}, Streams::from(bytes));
  }
  Result<std::optional<StoredBytes>> get() { return get_bytes(box.context(), {url, "object"}); }
  Result<Listing> list() { return box.context().call(hooks::store_list, {url, "a/"}); }
  StoreFindings probe() { return must(box.context().call(hooks::store_probe, {url})); }

  Script losing_the_reply() {
    return [this](Heard& heard) {
      server.serve(heard);
      return lost();
    };
  }
  Script cutting_at(int64_t size) {
    return [this, size](Heard& heard) {
      Said said = server.serve(heard);
      said.cut_at = size;
      return said;
    };
  }
  Script after_another_writes(const std::string& bytes) {
    return [this, bytes](Heard& heard) {
      server.serve({"PUT", heard.target, {}, bytes});
      return server.serve(heard);
    };
  }

  ScriptedServer server;
  std::string url = text("s3://bucket/pre?endpoint={}", server.endpoint());
  TestBox box;
};

class ImpatientS3 : public FaultyS3 {
 protected:
  ImpatientS3() : FaultyS3("retry_for: 300ms, timeout: 1m") {}
};

TEST_F(FaultyS3, CallsShareOneConnection) {
  must(put("bytes"));
  for (int turn = 0; turn < 5; ++turn) must(get());
  EXPECT_EQ(server.connections(), 1U);
}

TEST_F(FaultyS3, AConnectionThatTheServerHasClosedIsNotUsedAgain) {
  server.next({[&](Heard& heard) {
    Said said = server.serve(heard);
    said.headers["connection"] = "close";
    return said;
  }});
  must(put("bytes"));
  must(get());
  EXPECT_EQ(server.connections(), 2U);
  EXPECT_EQ(server.heard().size(), 2U);
}

TEST(HttpClient, NeverRepeatsARequestThatAReusedConnectionLost) {
  ScriptedServer server;
  http::Client client(http::Url::parse(server.endpoint())->origin, {.max_idle_connections = 1});
  server.next({saying({}), saying(lost())});
  EXPECT_FALSE(client.send({"DELETE", "/first"}, {}).fault);
  const http::Exchange second = client.send({"DELETE", "/second"}, {});
  EXPECT_EQ(second.fault.value().kind, http::Fault::Kind::closed);
  EXPECT_TRUE(second.may_have_been_sent);
  EXPECT_EQ(server.connections(), 1U);
}

TEST_F(FaultyS3, PassingTroubleOfEveryKindIsRetried) {
  for (const Said& trouble : {s3_error(500, "InternalError"), s3_error(503, "SlowDown"), Said{502}, Said{429},
                              s3_error(409, "ConditionalRequestConflict"), s3_error(400, "RequestTimeout"),
                              s3_error(200, "InternalError"), Said{200}, lost()}) {
    const std::string version = must(put("old")).version;
    server.next({saying(trouble)});
    must(put("new", PutCondition::if_match, version));
    EXPECT_EQ(must(get())->bytes, "new") << trouble.status;
  }
}

TEST_F(FaultyS3, ARetryThatMeetsItsOwnWriteSucceeds) {
  server.next({losing_the_reply()});
  const std::string created = must(put("one", PutCondition::if_absent)).version;
  server.next({losing_the_reply()});
  const std::string swapped = must(put("two", PutCondition::if_match, created)).version;
  EXPECT_EQ(must(get())->version, swapped);
}

TEST_F(FaultyS3, ARetryThatIsOvertakenByItsOwnLateWriteSucceeds) {
  Heard late;
  server.next({[&](Heard& heard) {
                 late = heard;
                 return s3_error(504, "");
               },
               [&](Heard& heard) {
                 server.serve(late);
                 return server.serve(heard);
               }});
  must(put("bytes", PutCondition::if_absent));
}

TEST_F(FaultyS3, AWriteThatMayHaveLandedBeforeAnothersIsUnknownAndNeverAConflict) {
  for (const char* others : {"theirs", "ours"}) {
    const std::string version = must(put("old")).version;
    server.next({losing_the_reply(), after_another_writes(others)});
    const Error error = error_in(put("ours", PutCondition::if_match, version));
    EXPECT_EQ(error.outcome, Outcome::unknown);
    EXPECT_EQ(error.code, Code::unavailable);
  }
}

TEST_F(FaultyS3, ARefusalAfterA409IsAPlainConflict) {
  server.next({saying(s3_error(409, "ConditionalRequestConflict")), after_another_writes("theirs")});
  EXPECT_EQ(error_in(put("ours", PutCondition::if_absent)).code, Code::conflict);
}

TEST_F(FaultyS3, AWriteThatAProxyRepeatsHasSucceeded) {
  server.next({[&](Heard& heard) {
    server.serve(heard);
    return server.serve(heard);
  }});
  EXPECT_TRUE(put("ours", PutCondition::if_absent));
}

TEST_F(FaultyS3, ARefusedWriteThatCannotBeLookedAtIsUnknown) {
  const std::string version = must(put("old", PutCondition::if_absent)).version;
  server.follow(saying(s3_error(403, "AccessDenied")));
  server.next({[&](Heard& heard) {
    server.serve(heard);
    return server.serve(heard);
  }});
  EXPECT_EQ(error_in(put("ours", PutCondition::if_match, version)).outcome, Outcome::unknown);
}

TEST_F(FaultyS3, OnlyNoSuchKeyMeansAbsent) {
  for (const Said& refusal : {s3_error(403, "AccessDenied"), s3_error(404, "NoSuchBucket"), Said{404}}) {
    server.follow(saying(refusal));
    const Error error = error_in(get());
    EXPECT_EQ(error.code, Code::unavailable);
    EXPECT_EQ(error.outcome, Outcome::wait);
    EXPECT_EQ(error_in(box.context().call(hooks::store_wait, {url, "object", "", 0ms})).code,
              Code::unavailable);
    EXPECT_EQ(error_in(box.context().call(hooks::store_remove, {url, "object"})).code, Code::unavailable);
  }
}

TEST_F(FaultyS3, AnObjectThatLooksLikeAnErrorIsJustBytes) {
  const std::string bytes = s3_error(200, "InternalError").body;
  must(put(bytes));
  EXPECT_EQ(must(get())->bytes, bytes);
}

TEST_F(FaultyS3, NoRedirectIsFollowedAndNoKeyIsQuoted) {
  ScriptedServer elsewhere;
  Said redirect = s3_error(307, "TemporaryRedirect", "<Message>you sent hunter2 and opensesame</Message>");
  redirect.headers["location"] = elsewhere.endpoint() + "/bucket/pre/object";
  server.follow(saying(redirect));
  EXPECT_THAT(error_in(get()).str(), AllOf(HasSubstr("follows no redirect"), HasSubstr("you sent"),
                                           Not(HasSubstr("hunter2")), Not(HasSubstr("opensesame"))));
  EXPECT_EQ(elsewhere.connections(), 0U);
}

TEST_F(FaultyS3, ACutDownloadGoesOnWhereItStopped) {
  const std::string bytes = random_bytes(3 * mebibyte);
  must(put(bytes));
  server.next({cutting_at(10), cutting_at(mebibyte), cutting_at(0)});
  EXPECT_TRUE(must(get())->bytes == bytes);
  EXPECT_EQ(server.heard().back().headers.at("range"), text("bytes={}-", mebibyte + 10));
}

TEST_F(FaultyS3, AServerThatIgnoresTheRangeGivesNoByteTwice) {
  const std::string bytes = random_bytes(mebibyte);
  must(put(bytes));
  server.next({cutting_at(mebibyte / 2), [&](Heard& heard) { return server.serve({"GET", heard.target}); }});
  EXPECT_TRUE(must(get())->bytes == bytes);
}

TEST_F(FaultyS3, AnObjectThatChangesUnderACutDownloadIsNeverSpliced) {
  for (const char* next : {"a longer new one", "new"}) {
    must(put("the old one"));
    server.next({cutting_at(5), after_another_writes(next)});
    EXPECT_EQ(must(get())->bytes, next);
  }
  must(put(std::string(mebibyte, 'a')));
  server.next({cutting_at(mebibyte / 2), after_another_writes(std::string(mebibyte, 'b'))});
  EXPECT_THAT(error_in(get()).reason, HasSubstr("changed while it was read"));
}

TEST_F(FaultyS3, AChunkedReplyCountsOnlyWithItsLastChunk) {
  const http::Headers chunked{{"transfer-encoding", "chunked"}, {"etag", "bare"}};
  const std::string chunks = "3\r\nabc\r\n2;note\r\nde\r\n0\r\n\r\n";
  server.next({saying({200, chunked, chunks, 8}), saying({200, chunked, chunks})});
  const StoredBytes got = must(get()).value();
  EXPECT_EQ(got.bytes, "abcde");
  EXPECT_EQ(got.version, "bare");
}

TEST_F(FaultyS3, AnObjectLargerThanMemoryHoldsIsSentAgainFromDisk) {
  const std::string bytes = random_bytes(10 * mebibyte + 1);
  server.next({saying(s3_error(500, "InternalError"))});
  must(put(bytes));
  EXPECT_TRUE(must(get())->bytes == bytes);
  EXPECT_EQ(server.heard().at(1).headers.at("x-amz-content-sha256"), sha256(bytes).str());
}

Said page_of(const std::vector<std::string>& keys, const std::string& next) {
  std::string page = text(
      "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>{}</IsTruncated>"
      "<NextContinuationToken>{}</NextContinuationToken>",
      !next.empty(), next);
  for (const std::string& key : keys)
    page += text("<Contents><Key>{}</Key><Size>1</Size><ETag>&quot;e&quot;</ETag></Contents>", key);
  return {200, {}, page + "</ListBucketResult>"};
}

TEST_F(FaultyS3, AListingIsWholeAndSortedWhateverItsPagesAre) {
  Said unfinished = page_of({"pre/a/lost"}, "");
  unfinished.body.pop_back();
  server.next({saying(page_of({"pre/a/z", "pre/a/", "pre/a/not%20ours"}, "1+/=")), saying(page_of({}, "2")),
               saying(unfinished), saying(s3_error(200, "InternalError")),
               saying(page_of({"pre%2Fa%2Fb", "pre/a/z"}, ""))});
  std::vector<std::string> keys;
  for (const ListedObject& object : must(list()).objects) keys.push_back(object.key);
  EXPECT_THAT(keys, ElementsAre("a/b", "a/z"));
  EXPECT_THAT(server.heard().at(1).target, HasSubstr("continuation-token=1%2B%2F%3D&"));

  server.follow(saying(page_of({}, "again")));
  EXPECT_THAT(error_in(list()).cause, HasSubstr("circle"));
}

TEST_F(FaultyS3, AServerThatIgnoresAConditionIsToldOfAndServesOnlyPlainWrites) {
  for (const char* header : {"If-None-Match", "If-Match"}) {
    server.follow([&, header](Heard& heard) {
      heard.headers.erase(header == std::string("If-Match") ? "if-match" : "if-none-match");
      return server.serve(heard);
    });
    EXPECT_THAT(probe().broken_conditions, ElementsAre(HasSubstr(text("({}) is ignored", header))));
    EXPECT_EQ(error_in(put("bytes", PutCondition::if_absent)).code, Code::forbidden);
    must(put("bytes"));
  }
}

TEST_F(FaultyS3, NoConditionIsTrustedBeforeAProbeEvenIfNobodyAsksForOne) {
  server.follow([&](Heard& heard) {
    const bool is_conditional = heard.headers.contains("if-match") || heard.headers.contains("if-none-match");
    return is_conditional ? s3_error(501, "NotImplemented") : server.serve(heard);
  });
  EXPECT_THAT(
      error_in(put("bytes", PutCondition::if_absent)).reason,
      AllOf(HasSubstr("(If-None-Match) is not implemented"), HasSubstr("(If-Match) is not implemented")));
  EXPECT_THAT(server.heard(), IsEmpty());
}

TEST_F(FaultyS3, AServerThatWantsBareETagsGetsThem) {
  server.follow([&](Heard& heard) {
    if (heard.headers.contains("if-match")) heard.headers["if-match"] = '"' + heard.headers["if-match"] + '"';
    return server.serve(heard);
  });
  const std::string first = must(put("first")).version;
  must(put("second", PutCondition::if_match, first));
  EXPECT_EQ(error_in(put("third", PutCondition::if_match, first)).code, Code::conflict);
}

TEST_F(FaultyS3, AServerThatCreatesOnAMatchIsAskedFirstUnlessTheVersionWasJustSeen) {
  server.follow([&](Heard& heard) {
    if (server.serve({"GET", heard.target}).status == 404) heard.headers.erase("if-match");
    return server.serve(heard);
  });
  const std::string first = must(put("first", PutCondition::if_absent)).version;
  const std::string second = must(put("second", PutCondition::if_match, first)).version;
  EXPECT_EQ(server.heard().size(), 2U);
  must(box.context().call(hooks::store_remove, {url, "object"}));
  EXPECT_EQ(error_in(put("third", PutCondition::if_match, second)).code, Code::conflict);
  EXPECT_FALSE(must(get()));
}

TEST_F(FaultyS3, AProbeKnowsAServerThatCallsConditionsInvalid) {
  server.follow([&](Heard& heard) {
    const bool is_conditional = heard.headers.contains("if-match") || heard.headers.contains("if-none-match");
    return is_conditional ? s3_error(400, "InvalidArgument") : server.serve(heard);
  });
  EXPECT_EQ(probe().broken_conditions.size(), 2);
}

TEST_F(FaultyS3, AProbeCondemnsNoStoreForLostReplies) {
  int count = 0;
  server.follow(
      [&](Heard& heard) { return ++count % 4 == 0 ? losing_the_reply()(heard) : server.serve(heard); });
  for (int turn = 0; turn < 4; ++turn) EXPECT_THAT(probe().broken_conditions, IsEmpty());
}

TEST_F(FaultyS3, ACancelledWriteToASilentServerReturnsPromptlyAndInDoubt) {
  server.follow(saying({.never = true}));
  Wiring wiring(box.config());
  const std::stop_source stop;
  Task task(wiring, stop.get_token());
  auto writer = std::async(std::launch::async, [&] { return put_bytes(task, {url, "object"}, "bytes"); });
  ASSERT_TRUE(eventually([&] { return !server.heard().empty(); }));
  stop.request_stop();
  EXPECT_EQ(writer.wait_for(2s), std::future_status::ready);
  const Error error = error_in(writer.get());
  EXPECT_EQ(error.code, Code::cancelled);
  EXPECT_EQ(error.outcome, Outcome::unknown);
}

TEST_F(FaultyS3, RetriesEndWithTheCallsDeadline) {
  server.follow(saying(s3_error(503, "SlowDown")));
  Wiring wiring(box.config());
  const Task whole(wiring);
  Task brief(whole, 300ms);
  const Deadline long_after(5s);
  EXPECT_FALSE(get_bytes(brief, {url, "object"}));
  EXPECT_FALSE(long_after.passed());
}

TEST_F(ImpatientS3, InAnOutageEachCallTriesOnceUntilOneSucceeds) {
  server.follow(saying(s3_error(503, "ServiceUnavailable")));
  EXPECT_EQ(error_in(get()).outcome, Outcome::wait);
  const size_t tries = server.heard().size();
  EXPECT_EQ(error_in(put("bytes")).outcome, Outcome::unknown);
  EXPECT_EQ(server.heard().size(), tries + 1);

  server.follow({});
  must(put("bytes"));
  server.next({saying(s3_error(503, "SlowDown"))});
  must(get());
}

TEST_F(ImpatientS3, ASegmentIsTriedAgainEvenWhenOtherCallsHaveGivenUp) {
  server.follow(saying(s3_error(503, "ServiceUnavailable")));
  EXPECT_FALSE(get());
  server.follow({});
  server.next({saying(s3_error(503, "SlowDown"))});
  must(put(std::string(mebibyte, 'a')));
}

TEST(SilentS3, AStalledConnectionIsGivenUpForAnother) {
  ScriptedServer server;
  TestBox box(wired_with("timeout: 200ms, retry_for: 1m"));
  server.next({saying({.never = true})});
  EXPECT_FALSE(must(get_bytes(box.context(), {"s3://bucket?endpoint=" + server.endpoint(), "object"})));
  EXPECT_GE(server.connections(), 2U);
}

}  // namespace
}  // namespace rehome::testing
