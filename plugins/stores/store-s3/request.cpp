#include "plugins/stores/store-s3/request.h"

#include <fcntl.h>

namespace rehome::s3 {
namespace {

constexpr size_t piece_size = size_t{64} << 10U;
constexpr int64_t most_in_memory = int64_t{9} << 20U;

// The code is never not_found or conflict, which callers would take for statements about the object.
Failure spill_failed(const Error& error) {
  return caused_by(
      waiting(Code::unavailable, "cannot write a large object to this box's disk on its way to S3"),
      error.str());
}

}  // namespace

Payload::Payload(std::string bytes) : size_(static_cast<int64_t>(bytes.size())), digest_(sha256(bytes)) {
  if (!bytes.empty()) pieces_.push_back(std::move(bytes));
}

Result<Payload> Payload::gather(const Context& context, const Streams& input, const Path& spill_dir) {
  Payload payload;
  if (!input.read) return payload;
  Sha256 hasher;
  std::string buffer(piece_size, '\0');
  while (const size_t count = TRY(input.read(buffer))) {
    const std::string_view piece(buffer.data(), count);
    hasher.update(piece);
    if (const Status kept = payload.append(piece, spill_dir); !kept) return spill_failed(kept.error());
    TRY(context.check_not_cancelled());
  }
  payload.digest_ = hasher.finish();
  return payload;
}

Status Payload::append(std::string_view piece, const Path& spill_dir) {
  size_ += static_cast<int64_t>(piece.size());
  if (size_ <= most_in_memory) {
    pieces_.emplace_back(piece);
    return {};
  }
  if (!rest_) rest_ = TRY(File::open(spill_dir, O_TMPFILE | O_RDWR));
  return rest_->write_at(std::exchange(spilled_, spilled_ + static_cast<int64_t>(piece.size())), piece);
}

std::function<Result<std::string_view>()> Payload::reader() const {
  return [this, next = size_t{0}, offset = int64_t{0},
          buffer = std::string()]() mutable -> Result<std::string_view> {
    if (next < pieces_.size()) return std::string_view(pieces_[next++]);
    buffer.resize(piece_size);
    const Result<size_t> count = rest_->read_at(offset, buffer);
    if (!count) return spill_failed(count.error());
    offset += static_cast<int64_t>(*count);
    return std::string_view(buffer.data(), *count);
  };
}

namespace {

constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";

// Returns the form "20260101T000000Z".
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

http::Request sign(const Request& request, const Location& location, const Credentials& keys, Time now) {
  const std::string stamp = stamp_of(now);
  const std::string body_digest = (request.payload != nullptr ? request.payload->digest() : sha256("")).str();
  http::Headers headers = request.headers;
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
  return {request.method, query.empty() ? path : text("{}?{}", path, query), std::move(headers)};
}

}  // namespace rehome::s3
