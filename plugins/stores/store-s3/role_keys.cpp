#include "plugins/stores/store-s3/role_keys.h"

#include "plugins/stores/store-s3/connection.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::s3 {
namespace {

constexpr const char* instance_host = "169.254.169.254";
constexpr const char* ecs_host = "169.254.170.2";
// These endpoints are on the same machine. A container beyond the hop limit gets no answer at all.
constexpr Duration role_endpoint_timeout = 2s;
constexpr size_t largest_token = size_t{64} << 10U;

bool is_on_this_machine(const Endpoint& endpoint) {
  const std::string& host = endpoint.host;
  if (host == "localhost" || host == "::1" || (endpoint.is_numeric() && host.starts_with("127.")))
    return true;
  // The last two are those of EKS Pod Identity.
  return host == instance_host || host == "fd00:ec2::254" || host == ecs_host || host == "169.254.170.23" ||
         host == "fd00:ec2::23";
}

Failure no_role_keys(RoleSource source, std::string_view why) {
  return failure(Code::unavailable, "there are no S3 keys in {}: {}", name_of_endpoint(source), why);
}

// The same failure, for trouble that may pass.
Failure passing(Failure failed) {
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
  RoleClient(const Context& context, RoleSource source, RoleUrl url)
      : context_(context), source_(source), url_(std::move(url)) {}

  // IMDSv2, which every instance has: a session token first, then the role's name, then its keys.
  Result<std::string> from_instance() const {
    const std::string base = url_.path + (url_.path.ends_with('/') ? "latest/" : "/latest/");
    const std::string token =
        TRY(ask("PUT", base + "api/token", {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}));
    if (!is_visible(token)) return no_role_keys(source_, "its session token is malformed");
    const Headers session{{"x-aws-ec2-metadata-token", token}};
    const std::string roles = base + "meta-data/iam/security-credentials/";
    const std::string names = TRY(ask("GET", roles, session));
    const std::string role(trim(cut(names, "\n").first));
    if (!is_made_of(role, "+=,.@_-")) return no_role_keys(source_, "it names no role; attach one");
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
    return ask("GET", url_.path, token.empty() ? Headers() : Headers{{"authorization", token}});
  }

 private:
  Result<Reply> exchange(const std::string& method, const std::string& path, Headers headers) const {
    const Patience patience{context_, role_endpoint_timeout};
    const Trust trust = url_.endpoint.tls ? TRY(load_trust(environment_variable("AWS_CA_BUNDLE"))) : Trust();
    Connection connection(TRY(Channel::open(url_.endpoint, trust, patience)));
    headers["host"] = url_.endpoint.str();
    const Payload empty;
    const Request request{.method = method, .payload = method == "PUT" ? &empty : nullptr};
    return connection.exchange(request, {path, std::move(headers)}, nullptr, patience);
  }

  Result<std::string> ask(const std::string& method, const std::string& path, Headers headers) const {
    const Result<Reply> reply = exchange(method, path, std::move(headers));
    TRY(context_.check_not_cancelled());
    if (!reply)
      return passing(
          caused_by(no_role_keys(source_, text("{} is out of reach", url_.endpoint)), reply.error().cause));
    if (reply->is_success()) return std::string(trim(reply->body));
    const std::string answered = text("it answered {}", reply->status);
    if (reply->status == 429 || reply->status >= 500) return passing(no_role_keys(source_, answered));
    return no_role_keys(source_, answered + "; check that it is enabled, and that a role is attached");
  }

  const Context& context_;
  RoleSource source_;
  RoleUrl url_;
};

}  // namespace

Result<RoleUrl> RoleUrl::parse(std::string_view url) {
  const size_t scheme_end = url.find("://");
  const size_t slash = scheme_end == std::string_view::npos ? scheme_end : url.find('/', scheme_end + 3);
  const Result<Endpoint> endpoint = Endpoint::parse(url.substr(0, slash));
  const std::string path(slash == std::string_view::npos ? "/" : url.substr(slash));
  if (!endpoint || !is_visible(path))
    return failure(Code::invalid, "its address is not a URL such as http://HOST/PATH");
  if (!endpoint->tls && !is_on_this_machine(*endpoint))
    return failure(Code::invalid, "its address needs https://, since it is not on this machine");
  return RoleUrl{*endpoint, path};
}

Result<RoleUrl> role_url_of(const KeySource& source) {
  const RoleSource kind = source.credential_source.value();
  Result<RoleUrl> url = RoleUrl::parse(source.credential_endpoint.empty() ? TRY(url_in_environment(kind))
                                                                          : source.credential_endpoint);
  if (!url) return no_role_keys(kind, url.error().reason);
  return url;
}

Result<Value> fetch_role_keys(const Context& context, const KeySource& source) {
  const RoleSource kind = source.credential_source.value();
  const RoleClient client(context, kind, TRY(role_url_of(source)));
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
