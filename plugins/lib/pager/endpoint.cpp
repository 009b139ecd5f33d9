#include "plugins/lib/pager/endpoint.h"

#include <algorithm>

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

// The start of an error response's body says what the service objects to.
constexpr size_t longest_error_body = 1024;

http::Url parse_url(std::string_view written) {
  using Defect = http::Url::Defect;
  const auto url = http::Url::parse(written);
  if (url) return *url;
  if (url.error() == Defect::characters)
    throw invalid("`url` has a space, a # or a character that is not plain ASCII; percent-encode it");
  if (url.error() == Defect::scheme) throw invalid("`url` must begin with https:// or http://");
  if (url.error() == Defect::login) throw invalid("`url` may not hold a user name or password");
  throw invalid(url.error() == Defect::host ? "`url` has no valid host" : "`url` has no valid port");
}

void check_headers(const http::Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (!is_alphanumeric(name, "-_.")) throw invalid("a name under `headers` is not that of a header");
    if (!is_printable_ascii(value)) throw invalid("the header " + name + " must be one line of plain ASCII");
  }
}

http::Headers headers_of(const Config& config) {
  const Pairs listed = config.pairs("headers");
  http::Headers headers(listed.begin(), listed.end());
  for (const std::string name : {"Connection", "Content-Length", "Content-Type", "Transfer-Encoding"}) {
    if (headers.contains(name)) throw invalid("`headers` may not set " + name);
  }
  const auto authorize = [&](const std::string& value) {
    if (!headers.emplace("Authorization", value).second)
      throw invalid("give only one of `token`, `username` and an Authorization header");
  };
  if (config.has("token")) authorize("Bearer " + config.text("token"));
  if (const auto login = Login::from(config))
    authorize("Basic " + padded_base64(login->username + ":" + login->password));
  check_headers(headers);
  return headers;
}

std::optional<Duration> retry_after_of(const http::Response& response) {
  // One wrong header must not silence a page for good.
  constexpr std::chrono::seconds longest = 24h;
  if (const std::optional<int64_t> seconds = parse_digits(response.header("Retry-After")))
    return std::chrono::seconds(std::min<int64_t>(*seconds, longest.count()));
  const std::optional<Time> until = response.time_header("Retry-After");
  if (!until) return std::nullopt;
  // The date is by the service's clock.
  const Time from = response.time_header("Date").value_or(Time::now());
  return std::clamp<Duration>(*until - from, 0ms, longest);
}

Problem problem_of_status(int status) {
  const std::string answered = "the service answered " + std::to_string(status);
  if (status < 400) return invalid(answered + ", and redirects are not followed; check `url`");
  if (status == 401 || status == 403) return forbidden(answered + "; check the credentials");
  if (status == 404 || status == 410) return invalid(answered + "; check `url`");
  if (status == 408 || status == 429 || status >= 500) return unavailable(answered);
  return invalid(answered);
}

}  // namespace

Endpoint::Endpoint(const Config& config, std::string_view default_url, std::string_view below)
    : url_(parse_url(config.text("url", default_url))),
      ca_file_(config, url_.origin.tls),
      headers_(headers_of(config)) {
  if (headers_.contains("Authorization") && !url_.origin.tls && !url_.origin.is_loopback() &&
      !config.flag("allow_cleartext_login")) {
    throw invalid(
        "with http:// anyone on the way can read the login; use https://, or set `allow_cleartext_login`");
  }
  if (!below.empty()) url_.path.append(url_.path.ends_with('/') ? "" : "/").append(below);
}

std::optional<Time> Endpoint::post(std::string_view body, const Attempt& attempt,
                                   http::Headers headers) const {
  check_headers(headers);
  headers.insert(headers_.begin(), headers_.end());
  headers.insert({{"User-Agent", "rehome"}, {"Content-Type", "application/json"}});
  const http::Request request{.method = "POST",
                              .target = url_.path + url_.query,
                              .headers = std::move(headers),
                              .body = http::Body::of(body),
                              .max_body_size = longest_error_body,
                              .on_head = [](const http::Response& head) {
                                return head.is_success() ? http::BodyUse::cancel : http::BodyUse::collect;
                              }};
  http::Client client(url_.origin,
                      {.ca_file = ca_file_.checked_path(), .needs_alt_name = true, .uses_proxy = true});
  const auto [response, fault, may_have_been_sent] = client.send(request, attempt.timeouts());

  // Once there is a status, it counts even if the body is lost.
  if (response.status == 0)
    throw may_have_been_sent ? after_sending(attempt.problem_of(*fault)) : attempt.problem_of(*fault);
  if (response.is_success()) return response.time_header("Date");
  Problem problem = problem_of_status(response.status);
  problem.retry_after = retry_after_of(response);
  problem.cause = without_secrets(sanitize_line(trim(response.body)));
  throw std::move(problem);
}

std::string Endpoint::without_secrets(std::string body) const {
  // Error pages often quote the path and the query, where a URL has its secret.
  if (url_.path != "/") body = replace_all(body, url_.path, "/[redacted]");
  if (url_.query.size() > 1) body = replace_all(body, url_.query, "?[redacted]");
  for (const auto& [name, value] : headers_) {
    // A credential may be quoted without its scheme.
    const std::string secret = value.substr(value.rfind(' ') + 1);
    if (!secret.empty()) body = replace_all(body, secret, "[redacted]");
  }
  return body;
}

}  // namespace rehome::pager
