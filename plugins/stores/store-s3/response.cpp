#include "plugins/stores/store-s3/response.h"

#include <Poco/Exception.h>
#include <Poco/SAX/DefaultHandler.h>
#include <Poco/SAX/SAXParser.h>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/base/text.h"

namespace rehome::s3 {
namespace {

namespace xml = Poco::XML;

constexpr size_t deepest = 16;

class TreeBuilder final : public xml::DefaultHandler {
 public:
  Element root() && { return std::move(open_.front().children.at(0)); }

  void startElement(const std::string& /*uri*/, const std::string& name, const std::string& /*qualified*/,
                    const xml::Attributes& /*attributes*/) override {
    if (open_.size() > deepest) throw Poco::DataException("too deep");
    open_.push_back({name});
  }
  void endElement(const std::string& /*uri*/, const std::string& /*name*/,
                  const std::string& /*qualified*/) override {
    Element closed = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(closed));
  }
  void characters(const char* bytes, int start, int length) override {
    open_.back().text.append(bytes + start, static_cast<size_t>(length));
  }

 private:
  std::vector<Element> open_{1};
};

}  // namespace

const Element& Element::operator[](std::string_view child) const {
  static const Element none;
  for (const Element& each : children) {
    if (each.name == child) return each;
  }
  return none;
}

Element parse_xml(std::string_view document) {
  // A server that is slow to answer pads the document with white space. No S3 server declares entities.
  document = trim(document);
  if (document.empty() || document.find("<!DOCTYPE") != std::string_view::npos) return {};
  try {
    TreeBuilder builder;
    xml::SAXParser parser;
    parser.setContentHandler(&builder);
    parser.parseMemoryNP(document.data(), document.size());
    return std::move(builder).root();
  } catch (const Poco::Exception&) {
    return {};
  }
}

namespace {

constexpr size_t longest_message = 300;
// S3 allows this much.
constexpr Duration largest_skew = 15min;

bool is_among(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

std::optional<Verdict> verdict_in(const http::Response& reply, const Element& error, const Request& request) {
  const std::string& code = error["Code"].text;
  if (request.method == "GET" && shows_folder(reply)) return Verdict::absent;
  if (reply.is_success() && error.name != "Error") return Verdict::done;
  if (reply.status == 304 && request.method == "GET") return Verdict::unchanged;
  // Any other 404 is about the bucket, or from a server that is not S3 at all.
  if (reply.status == 404 && code == "NoSuchKey" && !request.key.empty()) return Verdict::absent;
  if (reply.status == 416 && request.headers.contains("range")) return Verdict::out_of_range;
  if (request.method != "PUT" ||
      !(request.headers.contains("if-match") || request.headers.contains("if-none-match")))
    return std::nullopt;
  if (reply.status == 412 || reply.status == 304) return Verdict::condition_failed;
  if (reply.status == 501 || code == "NotImplemented") return Verdict::not_implemented;
  // These codes are ambiguous. Only the probe may read them this way, since it goes on to try a plain write.
  if (request.key.starts_with("probes/") &&
      is_among(code, {"InvalidArgument", "InvalidRequest", "MethodNotAllowed"}))
    return Verdict::not_implemented;
  return std::nullopt;
}

// Returns how far this box's clock is ahead of the server's.
Duration skew_of(const http::Response& reply, Time sent) {
  return sent - reply.time_header("date").value_or(sent);
}

Failure skewed_clock(Duration skew, const http::Origin& server) {
  const auto minutes = std::chrono::round<std::chrono::minutes>(std::chrono::abs(skew));
  const std::string how = minutes == 0min
                              ? "too far from"
                              : text("{} {}", format_duration(minutes), skew > 0ms ? "ahead of" : "behind");
  return failure(Code::unavailable, "this box's clock is {} that of the S3 server {}; set the clock", how,
                 server);
}

std::optional<Failure> wrong_location_error(const http::Response& reply, const Element& error,
                                            const Location& location) {
  const std::string& code = error["Code"].text;
  if (code == "NoSuchBucket") {
    return failure(Code::unavailable,
                   "the bucket {} does not exist at {}; create it, or mend the store's URL", location.bucket,
                   location.endpoint);
  }
  const bool redirects = reply.status / 100 == 3;
  if (!redirects && !is_among(code, {"AuthorizationHeaderMalformed", "InvalidRegion", "InvalidRegionName",
                                     "IllegalLocationConstraintException"}))
    return std::nullopt;
  const std::string region =
      error["Region"].text.empty() ? reply.header("x-amz-bucket-region") : error["Region"].text;
  if (is_region_name(region) && region != location.region) {
    return failure(Code::unavailable,
                   "the bucket {} is in region {}, not {}; mend `region` in the store's URL", location.bucket,
                   region, location.region);
  }
  if (!redirects) return std::nullopt;
  return failure(Code::unavailable,
                 "the S3 server {} redirects, and rehome follows no redirect; mend `endpoint` or `region` in "
                 "the store's URL",
                 location.endpoint);
}

std::optional<Failure> refusal_of_keys(const http::Response& reply, const std::string& code,
                                       const SentRequest& sent) {
  const http::Origin& server = sent.location.endpoint;
  const std::string& origin = sent.keys.origin;
  if (code == "InvalidAccessKeyId")
    return failure(Code::unavailable, "the S3 server {} does not know the access key in {}; mend it there",
                   server, origin);
  if (code == "SignatureDoesNotMatch") {
    return failure(Code::unavailable,
                   "the S3 server {} refuses the signature: the secret key in {} is wrong; mend it there",
                   server, origin);
  }
  // The source may have a new one by the next try.
  if (is_among(code, {"ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidTokenId"}))
    return waiting(Code::unavailable, "the S3 session token in {} has expired, or is wrong; renew it",
                   origin);
  if (reply.status != 401 && reply.status != 403) return std::nullopt;
  return failure(Code::unavailable,
                 "the keys in {} are denied access to {}; they need s3:ListBucket, s3:GetObject, "
                 "s3:PutObject and s3:DeleteObject",
                 origin, sent.location);
}

Failure error_of(const http::Response& reply, const Element& error, const SentRequest& sent) {
  const std::string& code = error["Code"].text;
  const http::Origin& server = sent.location.endpoint;
  if (reply.status >= 500 || reply.is_success()) {
    Failure failed = waiting(Code::unavailable, "the S3 server {} is failing or overloaded", server);
    failed.value().outcome = Outcome::unknown;
    return failed;
  }
  if (reply.status == 408 || reply.status == 429 ||
      is_among(code, {"ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "IncompleteBody",
                      "XAmzContentSHA256Mismatch", "SlowDown"}) ||
      (reply.status == 409 && code.empty()))
    return waiting(Code::unavailable, "the S3 server {} is failing or overloaded", server);
  const Duration skew = skew_of(reply, sent.at);
  if (code == "RequestTimeTooSkewed" || (reply.status == 403 && std::chrono::abs(skew) > largest_skew))
    return skewed_clock(skew, server);
  if (std::optional<Failure> failed = wrong_location_error(reply, error, sent.location)) return *failed;
  if (std::optional<Failure> failed = refusal_of_keys(reply, code, sent)) return *failed;
  return failure(Code::unavailable,
                 "the server {} refuses an S3 request with status {}; check the store's URL", server,
                 reply.status);
}

// Returns the server's own words, without the keys: some servers quote the request.
std::string cause_of(const http::Response& reply, const Element& error, const Credentials& keys) {
  std::string words = text("HTTP {} {} {}", reply.status, error["Code"].text, error["Message"].text);
  for (const std::string& secret : {keys.secret, keys.token}) {
    if (!secret.empty()) words = replace_all(std::move(words), secret, "[redacted]");
  }
  return escape_controls(trim(words).substr(0, longest_message));
}

}  // namespace

std::string Answer::version() const { return version_in(reply.header("etag")); }

Result<Answer> interpret(http::Response reply, const SentRequest& sent) {
  // An object's bytes are never in `body`, so an error document there is one, whatever the status. A listing
  // is large, and is parsed once only.
  const bool may_be_error = !reply.is_success() || reply.body.find("<Error") != std::string::npos;
  const Element error = may_be_error ? parse_xml(reply.body) : Element();
  if (const std::optional<Verdict> verdict = verdict_in(reply, error, sent.request))
    return Answer{*verdict, std::move(reply)};
  Failure failed = caused_by(error_of(reply, error, sent), cause_of(reply, error, sent.keys));
  failed.value().retry_after_ms =
      1000 * std::min<int64_t>(parse_digits(reply.header("retry-after")).value_or(0), 3600);
  return failed;
}

Failure unexpected_reply(const Location& location, std::string cause) {
  Failure failed = waiting(Code::unavailable, "the server {} does not answer as S3 does", location.endpoint);
  failed.value().outcome = Outcome::unknown;
  return caused_by(failed, std::move(cause));
}

bool shows_folder(const http::Response& reply) {
  return reply.status == 200 && reply.header("etag") == R"("")" && reply.header("content-length") == "0";
}

std::string version_in(std::string_view etag) {
  if (etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"'))
    etag = etag.substr(1, etag.size() - 2);
  return is_ascii_word(etag) && etag.find_first_of("\",*") == std::string_view::npos ? std::string(etag) : "";
}

}  // namespace rehome::s3
