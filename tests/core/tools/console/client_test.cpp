#include "core/tools/console/client.h"

#include <gmock/gmock.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "tests/core/tools/console/served.h"

namespace rehome::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

std::unique_ptr<MoveApi> client_of(const Served& served, const Path& ca_file = "") {
  return granted(open_console_client({served.server->url() + "/", served.operator_token, ca_file}));
}

// Self-signed, for a name such as "IP:127.0.0.1".
class Certificate {
 public:
  explicit Certificate(const char* name) {
    const std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
    const std::shared_ptr<X509> x509(X509_new(), X509_free);
    const std::shared_ptr<X509_EXTENSION> names(
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, name), X509_EXTENSION_free);
    X509_NAME* subject = X509_get_subject_name(x509.get());
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("test"),
                               -1, -1, 0);
    X509_set_issuer_name(x509.get(), subject);
    X509_set_version(x509.get(), X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(x509.get()), -60);
    X509_gmtime_adj(X509_getm_notAfter(x509.get()), 3600);
    X509_set_pubkey(x509.get(), key.get());
    X509_add_ext(x509.get(), names.get(), -1);
    X509_sign(x509.get(), key.get(), EVP_sha256());
    PEM_write_bio_X509(new_file(file()).get(), x509.get());
    PEM_write_bio_PrivateKey(new_file(key_file()).get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  }

  Path file() const { return scratch_ / "certificate.pem"; }
  Path key_file() const { return scratch_ / "key.pem"; }
  std::string settings() const {
    return text(", tls: {{certificate_file: {}, key_file: {}}}", file(), key_file());
  }

 private:
  static std::shared_ptr<BIO> new_file(const Path& path) {
    return {BIO_new_file(path.c_str(), "w"), BIO_free};
  }

  ScratchDir scratch_;
};

// The reply over exactly that version of TLS, or nothing if the request could not be sent.
std::optional<std::string> reply_over(int version, const Served& served, const std::string& request) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_security_level(context.get(), 0);
  SSL_CTX_set_min_proto_version(context.get(), version);
  SSL_CTX_set_max_proto_version(context.get(), version);
  const std::shared_ptr<BIO> stream(BIO_new_ssl_connect(context.get()), BIO_free_all);
  const std::string address = text("127.0.0.1:{}", served.port());
  BIO_set_conn_hostname(stream.get(), address.c_str());
  const int size = static_cast<int>(request.size());
  if (BIO_write(stream.get(), request.data(), size) != size) return std::nullopt;
  std::string reply(4096, '\0');
  reply.resize(static_cast<size_t>(std::max(0, BIO_read(stream.get(), reply.data(), 4096))));
  return reply;
}

TEST(ConsoleClient, CarriesEveryCallOfTheApiAndItsAnswer) {
  Served served;
  const std::unique_ptr<MoveApi> client = client_of(served);
  EXPECT_EQ(granted(client->status(shop())).requested_by, "ops");
  EXPECT_EQ(granted(client->list()).moves.at(0).host, shop());
  EXPECT_EQ(granted(client->log(shop())).at(0).revision, 7);
  for (const Mode mode : {Mode::offline, Mode::live}) {
    EXPECT_EQ(granted(client->plan(shop(), mode, {.box = "two"})).blockers.at(0).code, RefusalCode::no_space);
    granted(client->start(shop(), mode, {.region = "uk"}));
  }
  granted(client->stage(shop(), {.to = "far"}));
  for (const Verb verb : {Verb::seal, Verb::flip, Verb::open, Verb::finish, Verb::abort}) {
    granted(client->give(shop(), verb));
  }
  EXPECT_THAT(served.asked(),
              ElementsAre("ops: status shop.example", "ops: list", "ops: log shop.example",
                          "ops: plan shop.example offline two//", "ops: start shop.example offline /uk/",
                          "ops: plan shop.example live two//", "ops: start shop.example live /uk/",
                          "ops: stage shop.example //far", "ops: seal shop.example", "ops: flip shop.example",
                          "ops: open shop.example", "ops: finish shop.example", "ops: abort shop.example"));
}

TEST(ConsoleClient, GetsTheServersRefusalsAsTheyAre) {
  Served served;
  served.server.emplace(must(start_console(served.wiring, {})));
  const std::unique_ptr<MoveApi> client = client_of(served);
  EXPECT_THAT(granted(client->list()).moves, IsEmpty());
  Task task(served.wiring);
  const Refusal refused = refusal_in(client->status(shop()));
  EXPECT_EQ(refused.code, RefusalCode::no_instance);
  EXPECT_EQ(refused.error, refusal_in(open_store_move_api(task, "ops")->status(shop())).error);
}

TEST(ConsoleClient, ExplainsAHiddenRouteAsATokenProblem) {
  Served served;
  const auto client = granted(open_console_client({served.server->url(), served.token_for("dev", "member")}));
  EXPECT_THAT(refusal_in(client->status(shop())).error, HasSubstr("REHOME_TOKEN"));
}

TEST(ConsoleClient, WarnsThatAnUnansweredRequestMayHaveTakenEffect) {
  Served served;
  served.on_api_call = [](Task&) -> Refusable<void> { throw std::runtime_error("the console breaks down"); };
  EXPECT_THAT(refusal_in(client_of(served)->give(shop(), Verb::open)).error,
              HasSubstr("may have taken effect"));
  EXPECT_THAT(refusal_in(client_of(served)->status(shop())).error, HasSubstr(served.server->url()));
}

TEST(ConsoleClient, RefusesABadAddressOrTokenWithoutQuotingIt) {
  for (const ConsoleAddress& address : std::vector<ConsoleAddress>{
           {"127.0.0.1:1", "hunter2"},
           {"ftp://127.0.0.1", "hunter2"},
           {"http://ops:hunter2@127.0.0.1", "token"},
           {"http://127.0.0.1:port", "hunter2"},
           {"http://127.0.0.1", ""},
           {"http://127.0.0.1", "hunter2\r\nOther: header"},
           {"http://127.0.0.1", "hunter2", "/ca.pem"},
           {"https://127.0.0.1", "hunter2", "/no/such/ca.pem"},
       }) {
    const Refusal refused = refusal_in(open_console_client(address));
    EXPECT_EQ(refused.code, RefusalCode::invalid_request) << address.url;
    EXPECT_THAT(refused.error, Not(HasSubstr("hunter2")));
  }
}

TEST(ConsoleOverTls, ServesOnlyAClientThatTrustsItsCertificate) {
  const Certificate certificate("IP:127.0.0.1");
  Served served(certificate.settings());
  EXPECT_THAT(served.server->url(), StartsWith("https://127.0.0.1:"));
  EXPECT_FALSE(client_of(served)->status(shop()));
  EXPECT_FALSE(client_of(served, Certificate("IP:127.0.0.1").file())->status(shop()));
  const std::string in_clear = replace_all(served.server->url(), "https", "http");
  EXPECT_FALSE(granted(open_console_client({in_clear, served.operator_token}))->status(shop()));
  EXPECT_THAT(served.asked(), IsEmpty());
  granted(client_of(served, certificate.file())->start(shop(), Mode::offline, {.box = "two"}));
}

TEST(ConsoleOverTls, GetsNoTokenWithATrustedCertificateForAnotherName) {
  const Certificate certificate("DNS:other.invalid");
  Served served(certificate.settings());
  EXPECT_THAT(refusal_in(client_of(served, certificate.file())->status(shop())).error,
              HasSubstr("ertificate"));
  EXPECT_THAT(served.asked(), IsEmpty());
}

TEST(ConsoleOverTls, NeedsAtLeastVersionOnePointTwo) {
  const Certificate certificate("IP:127.0.0.1");
  const Served served(certificate.settings());
  EXPECT_FALSE(reply_over(TLS1_1_VERSION, served, "GET / HTTP/1.1\r\n\r\n"));
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    EXPECT_THAT(reply_over(version, served, "GET / HTTP/1.1\r\n\r\n").value(), StartsWith("HTTP/1.1 404 "));
  }
}

TEST(ConsoleOverTls, LetsAClientFinishAnOversizedBodyAndReadItsReply) {
  const Certificate certificate("IP:127.0.0.1");
  const Served served(certificate.settings());
  const std::string request =
      "POST / HTTP/1.1\r\nContent-Length: 4000000\r\n\r\n" + std::string(4'000'000, 'x');
  EXPECT_THAT(reply_over(TLS1_3_VERSION, served, request).value(), StartsWith("HTTP/1.1 404 "));
}

TEST(ConsoleOverTls, CutsOffAHandshakeThatStalls) {
  const Certificate certificate("IP:127.0.0.1");
  const Served served(certificate.settings() + ", request_timeout: 100ms");
  const RawClient client(served.port());
  client.send("\x16\x03");
  EXPECT_THAT(client.receive(), Not(HasSubstr("HTTP")));
}

TEST(ConsoleOverTls, DoesNotStartWithAKeyThatIsAbsentOrAnotherCertificates) {
  const Certificate certificate("IP:127.0.0.1");
  const Certificate other("IP:127.0.0.1");
  const TestBox box("console: {listen: \"127.0.0.1:0\"}");
  for (const Path& key_file : {other.key_file(), box.scratch() / "absent.pem"}) {
    Config config = box.config();
    config.console.certificate_file = certificate.file();
    config.console.private_key_file = key_file;
    Wiring wiring(config);
    EXPECT_THAT(error_in(start_console(wiring, {})).reason, HasSubstr(key_file.native()));
  }
}

}  // namespace
}  // namespace rehome::testing
