#include "core/tools/console/client.h"

#include <algorithm>
#include <thread>

#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/http/client.h"

namespace rehome {
namespace {

constexpr Duration console_connect_timeout = 10s;
constexpr Duration console_reply_timeout = 120s;
constexpr size_t largest_console_reply = size_t{64} << 20U;
constexpr Duration console_poll_interval = 200ms;

std::string move_path(const HostName& host, Mode mode = Mode::live) {
  return text("/v1/instances/{}/move{}", host, mode == Mode::offline ? "/offline" : "");
}

// Turns each call into one request to the console's API.
class ConsoleClient final : public MoveApi {
 public:
  ConsoleClient(const http::Url& url, std::string token, const Path& ca_file)
      : client_(url.origin, {.ca_file = ca_file}),
        base_path_(url.path == "/" ? "" : url.path),
        url_(url.origin.url() + base_path_),
        token_(std::move(token)) {}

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
    std::this_thread::sleep_for(std::min(patience, console_poll_interval));
  }

  // Returns nothing if the console has not read every record yet, or the order changed between two pages.
  Refusable<std::optional<console::InstancePage>> all_instances() {
    std::map<HostName, InstanceStatus> found;
    console::InstancePage last;
    for (int64_t page = 1; page <= last.pages; ++page) {
      last = TRY(ask<console::InstancePage>("GET", text("/v1/instances?page={}", page)));
      if (!last.complete) return std::nullopt;
      for (const InstanceStatus& each : last.instances) found[each.host] = each;
    }
    if (std::ssize(found) != last.total) return std::nullopt;
    last.instances.clear();
    for (const auto& [host, each] : found) last.instances.push_back(each);
    return last;
  }

 private:
  template <class Answer>
  Refusable<Answer> ask(const std::string& method, const std::string& path, const std::string& body = "") {
    const http::Response received = TRY(exchange(method, path, body));
    const Result<Value> json = parse_json(received.body);
    if (!received.is_success()) return tl::unexpected(refusal_in(received.status, json.value_or(Value())));
    Result<Answer> answer = json.and_then(decode<Answer>);
    if (!answer) {
      return refuse(RefusalCode::failed,
                    "{} gave a reply that this rehome cannot read ({}); check the URL and both versions",
                    url_, answer.error().reason);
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
          url_);
    }
    const std::string& sentence = json["error"].as_string();
    if (!sentence.empty()) return {code.value_or(RefusalCode::failed), escape_controls(sentence)};
    return refusal(RefusalCode::failed,
                   "{} answered with status {}, and not as a rehome console; check the URL", url_, status);
  }

  Refusable<http::Response> exchange(const std::string& method, const std::string& path,
                                     const std::string& body) {
    http::Request request{.method = method,
                          .target = base_path_ + path,
                          .headers = {{"Authorization", "Bearer " + token_}},
                          .max_body_size = largest_console_reply};
    if (method == "POST") request.body = http::Body::of(body);
    if (!body.empty()) request.headers["Content-Type"] = "application/json";
    http::Exchange done = client_.send(request, {console_connect_timeout, console_reply_timeout});
    if (!done.fault) return std::move(done.response);
    return refuse(RefusalCode::failed, "no answer from the console at {} ({}); {}", url_,
                  escape_controls(done.fault->cause),
                  done.may_have_been_sent && method == "POST"
                      ? "the request may have taken effect, so look before you try again"
                      : "check the URL, that it runs and, for https, that its certificate is "
                        "trusted (see --ca-file)");
  }

  http::Client client_;
  std::string base_path_;  // Empty, or a prefix without a trailing slash.
  std::string url_;        // For messages.
  std::string token_;
};

// The error does not quote the URL, which may hold a password.
Refusable<http::Url> parse_console_url(std::string_view written) {
  while (written.ends_with('/')) written.remove_suffix(1);
  if (const auto url = http::Url::parse(written); url && url->query.empty()) return *url;
  return refuse(RefusalCode::invalid_request,
                "write the console's URL as http://HOST:PORT or https://HOST:PORT, with no user or query");
}

Refusable<std::unique_ptr<ConsoleClient>> checked_console_client(const ConsoleAddress& address) {
  const http::Url url = TRY(parse_console_url(address.url));
  const std::string token(trim(address.token));
  if (!is_ascii_word(token)) {
    return refuse(RefusalCode::invalid_request,
                  "set REHOME_TOKEN to a token from `rehome token create NAME --role operator`");
  }
  if (!address.ca_file.empty()) {
    if (!url.origin.tls)
      return refuse(RefusalCode::invalid_request, "a CA file protects nothing over http://; use https://");
    if (const auto trust = http::Trust::load(address.ca_file); !trust) {
      return refuse(RefusalCode::invalid_request, "cannot read certificates from {} ({})", address.ca_file,
                    trust.error().cause);
    }
  }
  return std::make_unique<ConsoleClient>(url, token, address.ca_file);
}

}  // namespace

Refusable<std::unique_ptr<MoveApi>> open_console_client(const ConsoleAddress& address) {
  return TRY(checked_console_client(address));
}

Refusable<console::InstancePage> list_console_instances(const ConsoleAddress& address) {
  const std::unique_ptr<ConsoleClient> client = TRY(checked_console_client(address));
  for (const Deadline deadline(30s); !deadline.passed(); client->await_change(console_poll_interval)) {
    if (std::optional<console::InstancePage> all = TRY(client->all_instances())) return std::move(*all);
  }
  return refuse(RefusalCode::failed, "the console has no complete list of instances yet; name the hosts");
}

}  // namespace rehome
