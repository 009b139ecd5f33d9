#include <gmock/gmock.h>

#include "core/tools/console/connections.h"
#include "core/tools/console/routes.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "tests/core/tools/console/served.h"

namespace rehome::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* move_path = "/v1/instances/shop.example/move";

std::string head(std::string_view method, std::string_view path, std::string_view token,
                 std::string_view more) {
  const std::string authorization = token.empty() ? "" : text("Authorization: Bearer {}\r\n", token);
  return text("{} {} HTTP/1.1\r\nHost: console\r\n{}{}\r\n", method, path, authorization, more);
}

std::string request(std::string_view method, std::string_view path, std::string_view token,
                    std::string_view body = "") {
  return head(method, path, token, text("Content-Length: {}\r\n", body.size())).append(body);
}

std::string reply_to(const Served& served, std::string_view bytes) {
  const RawClient client(served.port());
  EXPECT_TRUE(client.send(bytes));
  return client.receive();
}

auto refused(int status, RefusalCode code) {
  return AllOf(StartsWith(text("HTTP/1.1 {} ", status)), HasSubstr(text(R"({{"code":"{}","error":")", code)));
}

auto ok() { return StartsWith("HTTP/1.1 200 "); }

TokenName named(std::string_view name) { return must(TokenName::parse(name)); }

class Console : public ::testing::Test {
 protected:
  std::string ask(std::string_view method, std::string_view path, std::string_view body = "") {
    return reply_to(served, request(method, path, served.operator_token, body));
  }
  Value stored_token(std::string_view name) const {
    return must(parse_json(must(read_file(served.box.store_dir() / text("tokens/{}.json", name)))));
  }

  Served served;
};

TEST_F(Console, GivesAnOperatorsRequestToTheDeskUnderTheTokensName) {
  EXPECT_THAT(ask("GET", "/v1/instances/SHOP.example./move"),
              AllOf(ok(), HasSubstr(R"("requested_by":"ops")")));
  EXPECT_THAT(ask("POST", move_path, R"({"region": "uk"})"), StartsWith("HTTP/1.1 202 "));
  EXPECT_THAT(ask("POST", text("{}/offline/abort", move_path)), StartsWith("HTTP/1.1 202 "));
  EXPECT_THAT(served.asked(), ElementsAre("ops: status shop.example", "ops: start shop.example live /uk/",
                                          "ops: abort shop.example"));
}

TEST_F(Console, GivesAnyoneButAnOperatorTheVeryBytesOfAnUnknownRoute) {
  const std::string unknown = ask("GET", "/v1/no/such/route");
  ASSERT_THAT(unknown, refused(404, RefusalCode::not_found));
  EXPECT_THAT(unknown, Not(HasSubstr("Date")));
  const std::string revoked = served.token_for("gone", "operator");
  granted(served.tokens.revoke(named("gone")));
  served.token_for("gone", "operator");
  const std::string& good = served.operator_token;
  for (const std::string& token : {std::string(), std::string("nonsense"), served.token_for("dev", "member"),
                                   revoked, good.substr(1), good + "0", Served().operator_token}) {
    for (const console::Route& route : console::routes()) {
      const std::string path = replace_all(std::string(route.path), "{host}", "shop.example");
      for (const std::string& bytes : {
               request(route.method, path, token, R"({"box": "two"})"),
               request("DELETE", path, token),
               request(route.method, path, token, std::string(100'000, 'x')),
               head(route.method, path, token, "Content-Length: 5\r\nExpect: 100-continue\r\n"),
               head(route.method, path, token, "Transfer-Encoding: chunked\r\n"),
               head(route.method, path, token, "Content-Length: many\r\n"),
           }) {
        ASSERT_EQ(reply_to(served, bytes), unknown) << bytes.substr(0, 200);
      }
    }
    EXPECT_EQ(reply_to(served, request("HEAD", move_path, token)), ask("HEAD", "/v1/no/such/route"));
  }
  EXPECT_THAT(served.asked(), IsEmpty());
}

TEST_F(Console, TreatsAHeadThatItCannotReadAsHavingNoToken) {
  const std::string unknown = ask("GET", "/");
  const std::string padding = text("Padding: {}\r\n", std::string(1000, 'x'));
  EXPECT_EQ(reply_to(served, "nonsense\r\n\r\n"), unknown);
  EXPECT_EQ(reply_to(served, std::string(100'000, 'x')), unknown);
  EXPECT_EQ(
      reply_to(served, head("GET", move_path, served.operator_token, join(std::vector(20, padding), ""))),
      unknown);
  EXPECT_THAT(served.asked(), IsEmpty());
}

TEST_F(Console, TellsAnOperatorWhatIsWrongWithARequest) {
  const auto with_headers = [&](std::string_view more) {
    return reply_to(served, head("POST", move_path, served.operator_token, more));
  };
  constexpr RefusalCode invalid = RefusalCode::invalid_request;
  EXPECT_THAT(ask("DELETE", move_path), AllOf(refused(405, invalid), HasSubstr("Allow: GET, POST\r\n")));
  EXPECT_THAT(ask("POST", move_path, std::string(4'000'000, ' ')), refused(413, invalid));
  EXPECT_THAT(with_headers("Content-Length: 99999999999999999999999\r\n"), refused(413, invalid));
  EXPECT_THAT(with_headers("Content-Length: -1\r\n"), refused(400, invalid));
  EXPECT_THAT(with_headers("Content-Length: 1\r\nContent-Length: 2\r\n"), refused(400, invalid));
  EXPECT_THAT(with_headers("Transfer-Encoding: chunked\r\n"), refused(411, invalid));
  EXPECT_THAT(ask("GET", "/v1/instances/../move"), refused(400, invalid));
  EXPECT_THAT(ask("POST", text("{}?dry_run=1", move_path), R"({"box": "two"})"), refused(400, invalid));
  for (const char* body : {"", "{", "[]", R"({"box": 2})", R"({"box": "two", "dry_run": true})"}) {
    EXPECT_THAT(ask("POST", move_path, body), refused(400, RefusalCode::invalid_destination)) << body;
  }
  EXPECT_THAT(served.asked(), IsEmpty());
}

TEST_F(Console, AsksAnOperatorForABodyThatIsHeldBack) {
  const RawClient client(served.port());
  client.send(
      head("POST", move_path, served.operator_token, "Content-Length: 11\r\nExpect: 100-continue\r\n"));
  EXPECT_EQ(client.receive("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  client.send(R"({"to":"uk"})");
  EXPECT_THAT(client.receive(), StartsWith("HTTP/1.1 202 "));
}

TEST_F(Console, SendsARefusalWithItsStatusAndWithoutItsCause) {
  served.on_api_call = [](Task&) -> Refusable<void> {
    return caused_by(waiting(Code::unavailable, "the store is away"), "raw text");
  };
  EXPECT_THAT(ask("GET", move_path),
              AllOf(refused(502, RefusalCode::store_unavailable), Not(HasSubstr("raw text"))));
}

TEST_F(Console, TellsOnlyOperatorsOfAStoreOutage) {
  const std::string unknown = ask("GET", "/");
  const std::string member = served.token_for("dev", "member");
  must(rename_durably(served.box.store_dir(), served.box.scratch() / "away"));
  EXPECT_THAT(ask("GET", move_path), refused(502, RefusalCode::store_unavailable));
  EXPECT_EQ(reply_to(served, request("GET", move_path, member)), unknown);
  EXPECT_EQ(reply_to(served, request("GET", move_path, "nonsense")), unknown);
}

TEST_F(Console, KeepsATokenOnlyAsAHashAndUnderAUniqueName) {
  EXPECT_EQ(stored_token("ops")["hash"].as_string(), sha256(served.operator_token).str());
  EXPECT_THAT(to_json(stored_token("ops")), Not(HasSubstr(served.operator_token.substr(7, 16))));
  EXPECT_EQ(refusal_in(served.tokens.create(named("ops"), {})).code, RefusalCode::already_exists);
  EXPECT_EQ(refusal_in(served.tokens.revoke(named("absent"))).code, RefusalCode::not_found);
  EXPECT_EQ(must(served.tokens.operator_with(served.operator_token)), named("ops"));
  EXPECT_EQ(must(served.tokens.operator_with(served.token_for("a_b.c", "operator"))), named("a_b.c"));
}

TEST_F(Console, LetsNobodyInOnATokenThatWasEditedInTheStore) {
  const std::string member = served.token_for("dev", "member");
  const std::string promoted = replace_all(to_json(stored_token("dev")), "member", "operator");
  must(put_bytes(served.box.context(), keys::control("tokens/dev.json"), promoted));
  EXPECT_EQ(reply_to(served, request("GET", move_path, member)), ask("GET", "/"));

  const std::vector<ListedToken> listed = granted(served.tokens.list());
  ASSERT_EQ(listed.size(), 2U);
  EXPECT_THAT(listed[0].problem, HasSubstr("tokens/dev.json"));
  EXPECT_FALSE(listed[0].role);
  EXPECT_EQ(listed[1].role.value().str(), "operator");
  granted(served.tokens.revoke(named("dev")));
  EXPECT_EQ(granted(served.tokens.list()).size(), 1U);
}

TEST_F(Console, RefusesAPortThatIsTaken) {
  Config config = served.box.config();
  config.console.port = served.port();
  Wiring wiring(config);
  EXPECT_THAT(error_in(start_console(wiring, {})).reason, HasSubstr("console.listen"));
}

TEST(SlowClients, AreCutOffAtTheDeadlineHoweverSteadilyTheySend) {
  Served served(", request_timeout: 200ms");
  for (const std::string& beginning :
       {std::string("GET /"), head("POST", move_path, served.operator_token, "Content-Length: 16000\r\n")}) {
    const RawClient client(served.port());
    client.send(beginning);
    int sent = 0;
    EXPECT_TRUE(eventually([&] { return ++sent > 5000 || !client.send("x"); }));
    EXPECT_LT(sent, 5000);
    EXPECT_EQ(client.receive(), "");
  }
  EXPECT_EQ(RawClient(served.port()).receive(), "");
  EXPECT_THAT(served.asked(), IsEmpty());
}

TEST(SlowClients, MakeWayForAnOperator) {
  const Served served(", request_timeout: 1h");
  std::vector<RawClient> slow;
  for (size_t i = 0; i < console::max_connections + 20; ++i) slow.emplace_back(served.port()).send("GET /");
  EXPECT_THAT(reply_to(served, request("GET", move_path, served.operator_token)), ok());
  EXPECT_EQ(slow.front().receive(), "");
}

TEST(SlowWork, IsNotHeldToTheClientsDeadline) {
  Served served(", request_timeout: 1s");
  served.on_api_call = [&](Task&) {
    EXPECT_EQ(RawClient(served.port()).receive(), "");
    return Refusable<void>();
  };
  EXPECT_THAT(reply_to(served, request("GET", move_path, served.operator_token)), ok());
}

TEST(Shutdown, DropsIdleClientsAndFinishesARequestUnderWay) {
  Served served(", request_timeout: 1h");
  const uint16_t port = served.port();
  const RawClient idle(port);
  served.on_api_call = [&](Task& task) -> Refusable<void> {
    EXPECT_EQ(idle.receive(), "");
    TRY(task.check_not_cancelled());
    return {};
  };
  const RawClient busy(port);
  busy.send(request("GET", move_path, served.operator_token));
  ASSERT_TRUE(eventually([&] { return !served.asked().empty(); }));
  served.server.reset();
  EXPECT_THAT(busy.receive(), ok());
}

TEST(Shutdown, CancelsWorkThatDoesNotEnd) {
  Served served;
  served.on_api_call = [](Task& task) -> Refusable<void> {
    TRY(task.call(hooks::store_wait, {"", "never", "", 1h}));
    return {};
  };
  const RawClient busy(served.port());
  busy.send(request("GET", move_path, served.operator_token));
  ASSERT_TRUE(eventually([&] { return !served.asked().empty(); }));
  const Deadline prompt(15s);
  served.server.reset();
  EXPECT_FALSE(prompt.passed());
}

}  // namespace
}  // namespace rehome::testing
