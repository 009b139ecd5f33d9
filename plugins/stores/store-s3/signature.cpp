#include "plugins/stores/store-s3/signature.h"

namespace rehome::s3 {
namespace {

constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";

// "20260101T000000Z"
std::string stamp_of(Time time) {
  return replace_all(replace_all(time.str().substr(0, 19), "-", ""), ":", "") + "Z";
}

std::string canonical_query(const Request& request) {
  std::vector<std::string> pairs;
  pairs.reserve(request.query.size());
  for (const auto& [name, value] : request.query) pairs.push_back(text("{}={}", name, percent_encode(value)));
  return join(pairs, "&");
}

std::string signature_of(std::string_view message, const std::string& secret, const std::string& scope) {
  std::string key = "AWS4" + secret;
  for (const std::string_view part : split(scope, '/')) key = std::string(hmac_sha256(key, part).bytes());
  return hmac_sha256(key, message).str();
}

}  // namespace

SignedRequest sign(const Request& request, const Location& location, const Credentials& keys, Time now) {
  const std::string stamp = stamp_of(now);
  const std::string body_digest = (request.payload != nullptr ? request.payload->digest() : sha256("")).str();
  Headers headers = request.headers;
  headers["host"] = location.server().str();
  headers["x-amz-date"] = stamp;
  headers["x-amz-content-sha256"] = body_digest;
  if (!keys.token.empty()) headers["x-amz-security-token"] = keys.token;

  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : headers) {
    lines += text("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string path = location.path_of(request.key);
  const std::string query = canonical_query(request);
  const std::string canonical =
      text("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, query, lines, join(names, ";"), body_digest);
  const std::string scope = text("{}/{}/s3/aws4_request", stamp.substr(0, 8), location.region);
  const std::string message = text("{}\n{}\n{}\n{}", algorithm, stamp, scope, sha256(canonical));
  headers["authorization"] = text("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm, keys.id,
                                  scope, join(names, ";"), signature_of(message, keys.secret, scope));
  return {query.empty() ? path : text("{}?{}", path, query), std::move(headers)};
}

}  // namespace rehome::s3
