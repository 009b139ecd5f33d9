#include "plugins/stores/store-s3/role_keys.h"

#include "sdk/cpp/http/client.h"
#include "sdk/cpp/types/box.h"
#include "sdk/internal/os/files.h"

namespace rehome::s3 {
namespace {

constexpr const char* instance_host = "169.254.169.254";
constexpr const char* ecs_host = "169.254.170.2";
// These endpoints are on the same machine. A container beyond the hop limit gets no answer at all.
constexpr Duration role_endpoint_timeout = 2s;
constexpr size_t largest_token = size_t{64} << 10U;

bool is_on_this_machine(const http::Origin& endpoint) {
  const std::string& host = endpoint.host;
  if (endpoint.is_loopback()) return true;
  // The last two are those of EKS Pod Identity.
  return host == instance_host || host == "fd00:ec2::254" || host == ecs_host || host == "169.254.170.23" ||
         host == "fd00:ec2::23";
}

Failure no_role_keys(RoleSource source, std::string_view why) {
  return failure(Code::unavailable, "there are no S3 keys in {}: {}", name_of_endpoint(source), why);
}

// Marks a failure as one that a retry may cure.
Failure retryable(Failure failed) {
  failed.value().outcome = Outcome::wait;
  return failed;
}

Result<std::string> url_in_environment(RoleSource source) {
  if (source == RoleSource::instance) {
    const std::string named = environment_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    return named.empty() ? text("http://{}", instance_host) : named;
  }
  const std::string relative = environment_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  if (!relative.empty())
    return text("http://{}{}{}", ecs_host, relative.starts_with('/') ? "" : "/", relative);
  std::string full = environment_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  if (!full.empty()) return full;
  return no_role_keys(source,
                      "neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI nor AWS_CONTAINER_CREDENTIALS_FULL_URI "
                      "is set; give the task a role");
}

class RoleClient {
 public:
  RoleClient(const Context& context, RoleSource source, http::Url url)
      : context_(context), source_(source), url_(std::move(url)) {}

  // IMDSv2, which every instance has: a session token first, then the role's name, then its keys.
  Result<std::string> from_instance() const {
    const std::string base = url_.path + (url_.path.ends_with('/') ? "latest/" : "/latest/");
    const std::string token =
        TRY(ask("PUT", base + "api/token", {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}));
    if (!is_ascii_word(token)) return no_role_keys(source_, "its session token is malformed");
    const http::Headers session{{"x-aws-ec2-metadata-token", token}};
    const std::string roles = base + "meta-data/iam/security-credentials/";
    const std::string names = TRY(ask("GET", roles, session));
    const std::string role(trim(split_once(names, "\n").first));
    if (!is_alphanumeric(role, "+=,.@_-")) return no_role_keys(source_, "it names no role; attach one");
    return ask("GET", roles + role, session);
  }

  Result<std::string> from_container() const {
    std::string token = environment_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    // The file is replaced as the token is rotated, so it is read each time.
    if (const Path file = environment_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); !file.empty()) {
      const Result<std::string> read = read_file(file, largest_token);
      if (!read) return caused_by(no_role_keys(source_, "its token file cannot be read"), read.error().str());
      token = trim(*read);
    }
    if (token.find_first_of("\r\n") != std::string::npos)
      return no_role_keys(source_, "its authorization token has a line break");
    return ask("GET", url_.path + url_.query,
               token.empty() ? http::Headers() : http::Headers{{"authorization", token}});
  }

 private:
  Result<std::string> ask(const std::string& method, const std::string& path, http::Headers headers) const {
    http::Request request{method, path, std::move(headers)};
    request.headers["user-agent"] = text("rehome/{}", release_version());
    if (method == "PUT") request.body = http::Body::of("");
    http::Client client(url_.origin, {.ca_file = environment_variable("AWS_CA_BUNDLE")});
    const http::Exchange done = client.send(request, {role_endpoint_timeout, role_endpoint_timeout,
                                                      [this] { return !context_.check_not_cancelled(); }});
    TRY(context_.check_not_cancelled());
    if (done.fault)
      return retryable(
          caused_by(no_role_keys(source_, text("{} is out of reach", url_.origin)), done.fault->cause));
    const http::Response& reply = done.response;
    if (reply.is_success()) return std::string(trim(reply.body));
    const std::string answered = text("it answered {}", reply.status);
    if (reply.status == 429 || reply.status >= 500) return retryable(no_role_keys(source_, answered));
    return no_role_keys(source_, answered + "; check that it is enabled, and that a role is attached");
  }

  const Context& context_;
  RoleSource source_;
  http::Url url_;
};

}  // namespace

Result<http::Url> parse_role_url(std::string_view url) {
  const auto parsed = http::Url::parse(url);
  if (!parsed) return failure(Code::invalid, "its address is not a URL such as http://HOST/PATH");
  if (!parsed->origin.tls && !is_on_this_machine(parsed->origin))
    return failure(Code::invalid, "its address needs https://, since it is not on this machine");
  return *parsed;
}

Result<Value> fetch_role_keys(const Context& context, const KeySource& source) {
  const RoleSource kind = source.credential_source.value();
  const Result<http::Url> url = parse_role_url(
      source.credential_endpoint.empty() ? TRY(url_in_environment(kind)) : source.credential_endpoint);
  if (!url) return no_role_keys(kind, url.error().reason);
  const RoleClient client(context, kind, *url);
  const std::string body =
      TRY(kind == RoleSource::instance ? client.from_instance() : client.from_container());
  Result<Value> answer = parse_json(body);
  if (!answer) return no_role_keys(kind, "its answer is not JSON");
  return answer;
}

std::string name_of_endpoint(RoleSource source) {
  return source == RoleSource::instance ? "the instance metadata service"
                                        : "the container's credential endpoint";
}

}  // namespace rehome::s3
