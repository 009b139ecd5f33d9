#include "core/tools/console/client.h"

#include <Poco/Net/Context.h>
#include <Poco/Net/HTTPRequest.h>
#include <Poco/Net/HTTPResponse.h>
#include <Poco/Net/HTTPSClientSession.h>
#include <Poco/URI.h>

#include <algorithm>
#include <array>
#include <thread>

#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

namespace net = Poco::Net;

constexpr long connect_seconds = 10;
constexpr long reply_seconds = 120;
constexpr size_t largest_reply = size_t{64} << 20U;
constexpr Duration poll_interval = 200ms;

struct Received {
  int status = 0;
  std::string body;
};

std::string body_of(std::istream& stream) {
  std::string body;
  std::array<char, 16384> chunk{};
  while (stream.read(chunk.data(), chunk.size()).gcount() > 0) {
    body.append(chunk.data(), static_cast<size_t>(stream.gcount()));
    if (body.size() > largest_reply) throw Poco::DataException("the reply is too large");
  }
  return body;
}

std::string move_path(const HostName& host, Mode mode = Mode::live) {
  return text("/v1/instances/{}/move{}", host, mode == Mode::offline ? "/offline" : "");
}

class ConsoleDesk final : public MoveApi {
 public:
  ConsoleDesk(Poco::URI url, std::string token, net::Context::Ptr tls)
      : url_(std::move(url)), token_(std::move(token)), tls_(std::move(tls)) {}

  Refusable<View> status(const HostName& host) override { return ask<View>("GET", move_path(host)); }
  Refusable<MoveList> list() override { return ask<MoveList>("GET", "/v1/moves"); }
  Refusable<std::vector<Event>> log(const HostName& host) override {
    return ask<std::vector<Event>>("GET", move_path(host) + "/log");
  }
  Refusable<Plan> plan(const HostName& host, Mode mode, const Destination& destination) override {
    return ask<Plan>("POST", move_path(host, mode) + "/plan", to_json(encode(destination)));
  }
  Refusable<View> start(const HostName& host, Mode mode, const Destination& destination) override {
    return ask<View>("POST", move_path(host, mode), to_json(encode(destination)));
  }
  Refusable<View> stage(const HostName& host, const Destination& destination) override {
    return ask<View>("POST", move_path(host, Mode::offline) + "/stage", to_json(encode(destination)));
  }
  Refusable<View> give(const HostName& host, Verb verb) override {
    return ask<View>("POST",
                     text("{}/{}", move_path(host, verb == Verb::abort ? Mode::live : Mode::offline), verb));
  }
  Refusable<View> resolve(const HostName& host, const ResolveRequest& request) override {
    return ask<View>("POST", move_path(host) + "/resolve", to_json(encode(request)));
  }
  void await_change(Duration patience) override {
    std::this_thread::sleep_for(std::min(patience, poll_interval));
  }

 private:
  template <class Answer>
  Refusable<Answer> ask(const std::string& method, const std::string& path, const std::string& body = "") {
    const Received received = TRY(exchange(method, path, body));
    const Result<Value> json = parse_json(received.body);
    if (received.status / 100 != 2)
      return tl::unexpected(refusal_in(received.status, json.value_or(Value())));
    Result<Answer> answer = json.and_then(decode<Answer>);
    if (!answer) {
      return refuse(RefusalCode::failed,
                    "{} gave a reply that this rehome cannot read ({}); check the URL and both versions",
                    url_.toString(), answer.error().reason);
    }
    return std::move(*answer);
  }

  Refusal refusal_in(int status, const Value& json) const {
    const std::optional<RefusalCode> code = enum_named<RefusalCode>(json["code"].as_string());
    if (code == RefusalCode::not_found) {
      return refusal(
          RefusalCode::not_found,
          "the console at {} shows its routes to operators only; check the URL, and set REHOME_TOKEN "
          "to a token from `rehome token create NAME --role operator` that has not been revoked",
          url_.toString());
    }
    const std::string& sentence = json["error"].as_string();
    if (!sentence.empty()) return {code.value_or(RefusalCode::failed), escape_controls(sentence)};
    return refusal(RefusalCode::failed,
                   "{} answered with status {}, and not as a rehome console; check the URL", url_.toString(),
                   status);
  }

  std::unique_ptr<net::HTTPClientSession> new_session() const {
    if (tls_.isNull()) return std::make_unique<net::HTTPClientSession>(url_.getHost(), url_.getPort());
    return std::make_unique<net::HTTPSClientSession>(url_.getHost(), url_.getPort(), tls_);
  }

  Refusable<Received> exchange(const std::string& method, const std::string& path,
                               const std::string& body) const {
    bool may_have_acted = false;
    try {
      const std::unique_ptr<net::HTTPClientSession> session = new_session();
      session->setTimeout({connect_seconds, 0}, {reply_seconds, 0}, {reply_seconds, 0});
      net::HTTPRequest request(method, url_.getPathEtc() + path, net::HTTPMessage::HTTP_1_1);
      request.setCredentials("Bearer", token_);
      request.setContentLength(static_cast<std::streamsize>(body.size()));
      if (!body.empty()) request.setContentType("application/json");
      session->sendRequest(request) << body;
      may_have_acted = method == "POST";
      net::HTTPResponse response;
      std::istream& stream = session->receiveResponse(response);
      return Received{response.getStatus(), body_of(stream)};
    } catch (const Poco::Exception& error) {
      return refuse(RefusalCode::failed, "no answer from the console at {} ({}); {}", url_.toString(),
                    escape_controls(error.displayText()),
                    may_have_acted ? "the request may have taken effect, so look before you try again"
                                   : "check the URL, that it runs and, for https, that its certificate is "
                                     "trusted (see --ca-file)");
    }
  }

  Poco::URI url_;
  std::string token_;
  net::Context::Ptr tls_;
};

// The error does not quote the URL, which may hold a password.
Refusable<Poco::URI> parse_url(std::string written) {
  while (written.ends_with('/')) written.pop_back();
  const Refusal malformed(
      RefusalCode::invalid_request,
      "write the console's URL as http://HOST:PORT or https://HOST:PORT, with no user or query");
  try {
    Poco::URI url(written);
    const bool is_http = url.getScheme() == "http" || url.getScheme() == "https";
    if (is_http && !url.getHost().empty() && written.find_first_of("@?#") == std::string::npos) return url;
    return tl::unexpected(malformed);
  } catch (const Poco::Exception&) {
    return tl::unexpected(malformed);
  }
}

Refusable<net::Context::Ptr> tls_trusting(const Path& ca_file) {
  net::Context::Params params;
  // Any weaker mode lets Poco skip the check of the name for a local address.
  params.verificationMode = net::Context::VERIFY_STRICT;
  params.caLocation = ca_file;
  params.loadDefaultCAs = ca_file.empty();
  params.dhUse2048Bits = true;
  try {
    net::Context::Ptr tls = new net::Context(net::Context::TLS_CLIENT_USE, params);
    tls->requireMinimumProtocol(net::Context::PROTO_TLSV1_2);
    return tls;
  } catch (const Poco::Exception& error) {
    return refuse(RefusalCode::invalid_request, "cannot read certificates from {} ({})", ca_file,
                  error.displayText());
  }
}

}  // namespace

Refusable<std::unique_ptr<MoveApi>> open_console_desk(const ConsoleAddress& address) {
  Poco::URI url = TRY(parse_url(address.url));
  const std::string token(trim(address.token));
  if (token.empty() || !std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c <= '~'; })) {
    return refuse(RefusalCode::invalid_request,
                  "set REHOME_TOKEN to a token from `rehome token create NAME --role operator`");
  }
  net::Context::Ptr tls;
  if (url.getScheme() == "https") {
    tls = TRY(tls_trusting(address.ca_file));
  } else if (!address.ca_file.empty()) {
    return refuse(RefusalCode::invalid_request, "a CA file protects nothing over http://; use https://");
  }
  return std::make_unique<ConsoleDesk>(std::move(url), token, std::move(tls));
}

}  // namespace rehome
