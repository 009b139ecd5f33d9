#include "plugins/lib/pager/endpoint.h"

#include "plugins/lib/pager/connection.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

std::optional<std::string> header_in(const Pairs& headers, std::string_view wanted) {
  for (const auto& [name, value] : headers) {
    if (lower_case(name) == lower_case(wanted)) return value;
  }
  return std::nullopt;
}

void check_header(const std::string& name, const std::string& value) {
  if (!is_word(name, "-_.")) throw invalid("a name under `headers` is not that of a header");
  if (!is_printable_ascii(value)) throw invalid("the header " + name + " must be one line of plain ASCII");
}

Pairs headers_of(const Config& config) {
  Pairs headers = config.pairs("headers");
  for (const std::string name : {"Connection", "Content-Length", "Content-Type", "Transfer-Encoding"}) {
    if (header_in(headers, name)) throw invalid("`headers` may not set " + name);
  }
  const auto authorize = [&](const std::string& value) {
    if (header_in(headers, "Authorization"))
      throw invalid("give only one of `token`, `username` and an Authorization header");
    headers.emplace_back("Authorization", value);
  };
  if (config.has("token")) authorize("Bearer " + config.text("token"));
  if (const auto login = Login::from(config))
    authorize("Basic " + base64(login->username + ":" + login->password));
  for (const auto& [name, value] : headers) check_header(name, value);
  return headers;
}

bool is_loopback(const std::string& host) {
  const bool is_in_127 =
      host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos;
  return is_in_127 || host == "::1" || lower_case(host) == "localhost";
}

struct Response {
  size_t status = 0;
  Pairs headers;
};

size_t status_in(std::string_view line) {
  constexpr std::string_view shape = "HTTP/1.1 200";
  const bool is_http = line.starts_with("HTTP/1.") && line.size() >= shape.size();
  const size_t status = is_http ? parse_number(trimmed(line.substr(shape.find(' '), 5))).value_or(0) : 0;
  if (status < 100 || status > 599) throw unavailable("the service's answer is not HTTP");
  return status;
}

// Reads up to the body of the final response.
Response read_response(Connection& connection) {
  Response response;
  while (response.status < 200) {
    response = {status_in(connection.read_line())};
    for (std::string line; !(line = connection.read_line()).empty();) {
      const size_t colon = line.find(':');
      if (colon != std::string::npos)
        response.headers.emplace_back(line.substr(0, colon), trimmed(line.substr(colon + 1)));
    }
  }
  return response;
}

// The beginning of the body, where a service says what it minds. The status stands without it.
std::string read_complaint(Connection& connection, const Response& response) {
  constexpr size_t longest = 1024;
  try {
    const std::optional<size_t> size =
        header_in(response.headers, "Transfer-Encoding")
            ? parse_number(connection.read_line(), 16)
            : parse_number(header_in(response.headers, "Content-Length").value_or(""));
    return clean_line(trimmed(connection.read(std::min(size.value_or(longest), longest))));
  } catch (const Problem&) {
    return "";
  }
}

std::optional<Time> date_of(const Response& response) {
  return parse_http_date(header_in(response.headers, "Date").value_or(""));
}

std::optional<Duration> retry_after_of(const Response& response) {
  // One wrong header must not silence a page for good.
  constexpr std::chrono::seconds longest = 24h;
  const std::string asked = header_in(response.headers, "Retry-After").value_or("");
  if (const std::optional<size_t> seconds = parse_number(asked))
    return std::chrono::seconds(std::min<size_t>(*seconds, longest.count()));
  const std::optional<Time> until = parse_http_date(asked);
  if (!until) return std::nullopt;
  // The date is by the service's clock.
  const Time from = date_of(response).value_or(now());
  return std::clamp<Duration>(*until - from, 0ms, longest);
}

Problem problem_of(size_t status) {
  const std::string answered = "the service answered " + std::to_string(status);
  if (status < 400) return invalid(answered + ", and redirects are not followed; check `url`");
  if (status == 401 || status == 403) return forbidden(answered + "; check the credentials");
  if (status == 404 || status == 410) return invalid(answered + "; check `url`");
  if (status == 408 || status == 429 || status >= 500) return unavailable(answered);
  return invalid(answered);
}

}  // namespace

Endpoint::Endpoint(const Config& config, std::string_view usual_url, std::string_view below)
    : url_(Url::parse(config.text("url", usual_url))),
      trust_(Trust::from(config, url_.is_secure)),
      headers_(headers_of(config)) {
  if (header_in(headers_, "Authorization") && !url_.is_secure && !is_loopback(url_.address.host) &&
      !config.flag("allow_cleartext_login")) {
    throw invalid(
        "with http:// anyone on the way can read the login; use https://, or set `allow_cleartext_login`");
  }
  if (!below.empty()) url_.path.append(url_.path.ends_with('/') ? "" : "/").append(below);
}

std::optional<Time> Endpoint::post(std::string_view body, const Deadline& deadline,
                                   const Pairs& headers) const {
  const std::string request = head_of_request(body.size(), headers).append(body);
  Connection connection(url_.address, deadline);
  if (url_.is_secure) connection.start_tls(trust_);
  connection.write(request);
  const Response response = awaiting_answer([&] { return read_response(connection); });
  if (response.status < 300) return date_of(response);
  Problem problem = problem_of(response.status);
  problem.retry_after = retry_after_of(response);
  problem.cause = read_complaint(connection, response);
  // Error pages like to quote the path and the query, where a URL has its secret.
  if (url_.path != "/") problem.cause = replaced(problem.cause, url_.path, "/[redacted]");
  if (url_.query != "?") problem.cause = replaced(problem.cause, url_.query, "?[redacted]");
  for (const auto& [name, value] : headers_) {
    // A credential may be quoted without its scheme.
    const std::string secret = value.substr(value.rfind(' ') + 1);
    if (!secret.empty()) problem.cause = replaced(problem.cause, secret, "[redacted]");
  }
  throw std::move(problem);
}

std::string Endpoint::head_of_request(size_t body_size, const Pairs& headers) const {
  const Pairs usual{{"Host", url_.authority},
                    {"User-Agent", "rehome"},
                    {"Content-Type", "application/json"},
                    {"Content-Length", std::to_string(body_size)},
                    {"Connection", "close"}};
  std::string head = "POST " + url_.path + url_.query + " HTTP/1.1\r\n";
  Pairs written;
  for (const Pairs* source : {&headers, &headers_, &usual}) {
    for (const auto& [name, value] : *source) {
      if (header_in(written, name)) continue;
      check_header(name, value);
      written.emplace_back(name, value);
      head.append(name).append(": ").append(value).append("\r\n");
    }
  }
  return head + "\r\n";
}

}  // namespace rehome::pager
