#include "plugins/stores/store-s3/connection.h"

#include <Poco/Exception.h>
#include <Poco/Net/HTTPResponse.h>

#include <array>
#include <sstream>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/types/box.h"

namespace rehome::s3 {
namespace {

constexpr size_t largest_head = size_t{64} << 10U;
// A page of a listing, with the longest keys.
constexpr size_t largest_document = size_t{8} << 20U;
// Servers close idle connections soon after, and a write that meets such a close is left in doubt.
constexpr Duration longest_idle = 10s;
// For the reply of a server that has stopped taking the request.
constexpr Duration time_for_early_reply = 100ms;

}  // namespace

Result<Reply> Connection::exchange(const Request& request, const SignedRequest& head,
                                   const BodyReader* reader, const Patience& patience) {
  idle_until_ = {};
  const Status sent = send(request, head, patience);
  Result<Reply> reply = read_head(sent ? patience : Patience{patience.context, time_for_early_reply});
  if (!sent && (!reply || reply->is_success())) return Failure(sent.error());
  if (!reply) return reply;

  const bool is_streamed = reader != nullptr && reply->is_success();
  if (is_streamed) TRY(reader->begin(*reply));
  const Take collect = [&](std::string_view piece) -> Status {
    reply->body += piece;
    return reply->body.size() > largest_document ? broken("its reply is too large") : Status();
  };
  TRY(read_body(*reply, is_streamed ? reader->take : collect, patience));

  // A server that refuses a write may not have read its body. MinIO then drops the connection unannounced.
  const bool was_refused = request.payload != nullptr && !reply->is_success();
  if (stays_open_ && !was_refused && unread_.empty()) idle_until_ = Deadline(longest_idle);
  return reply;
}

Status Connection::send(const Request& request, const SignedRequest& head, const Patience& patience) {
  std::string lines = text("{} {} HTTP/1.1\r\nuser-agent: rehome/{}\r\naccept-encoding: identity\r\n",
                           request.method, head.target, release_version());
  for (const auto& [name, value] : head.headers) lines += text("{}: {}\r\n", name, value);
  if (request.payload == nullptr) return channel_.send(lines + "\r\n", patience);

  // The first piece goes with the head, so that a small write is one packet.
  lines += text("content-length: {}\r\n\r\n", request.payload->size());
  TRY(request.payload->each_piece([&](std::string_view piece) {
    return lines.empty() ? channel_.send(piece, patience)
                         : channel_.send(std::exchange(lines, {}).append(piece), patience);
  }));
  return channel_.send(lines, patience);
}

Result<Reply> Connection::read_head(const Patience& patience) {
  Reply reply;
  while (reply.status < 200) {
    std::istringstream lines(TRY(read_through("\r\n\r\n", patience)));
    Poco::Net::HTTPResponse parsed;
    try {
      parsed.read(lines);
    } catch (const Poco::Exception&) {
      return broken("its reply is not HTTP");
    }
    reply = {parsed.getStatus()};
    for (const auto& [name, value] : parsed) reply.headers[lower_case(name)] = value;
    stays_open_ = parsed.getKeepAlive();
  }
  return reply;
}

Status Connection::read_body(const Reply& head, const Take& take, const Patience& patience) {
  if (head.status == 204 || head.status == 304) return {};
  if (lower_case(head.header("transfer-encoding")) == "chunked") return read_chunks(take, patience);
  if (const std::optional<int64_t> size = count_in(head.header("content-length")))
    return read_exactly(*size, take, patience);
  // Only the connection's end would end this body, and so would a cut.
  if (head.is_success()) return broken("its reply does not state its length");
  stays_open_ = false;
  do {
    TRY(take(std::exchange(unread_, {})));
  } while (TRY(read_more(patience)));
  return {};
}

Status Connection::read_chunks(const Take& take, const Patience& patience) {
  while (true) {
    const std::string line = TRY(read_through("\r\n", patience));
    const std::optional<int64_t> size = count_in(trim(cut(line, ";").first), 16);
    if (!size) return broken("its reply is not HTTP");
    if (*size == 0) break;
    TRY(read_exactly(*size, take, patience));
    if (TRY(read_through("\r\n", patience)) != "\r\n") return broken("its reply is not HTTP");
  }
  for (std::string trailer; trailer != "\r\n";) trailer = TRY(read_through("\r\n", patience));
  return {};
}

Status Connection::read_exactly(int64_t size, const Take& take, const Patience& patience) {
  for (auto left = static_cast<size_t>(size); left > 0;) {
    if (unread_.empty() && !TRY(read_more(patience))) return broken("its reply was cut short");
    const size_t count = std::min(left, unread_.size());
    TRY(take({unread_.data(), count}));
    unread_.erase(0, count);
    left -= count;
  }
  return {};
}

Result<std::string> Connection::read_through(std::string_view end, const Patience& patience) {
  while (unread_.find(end) == std::string::npos) {
    if (unread_.size() > largest_head) return broken("its reply is not HTTP");
    if (!TRY(read_more(patience))) return broken("it closed the connection");
  }
  std::string through = unread_.substr(0, unread_.find(end) + end.size());
  unread_.erase(0, through.size());
  return through;
}

Result<bool> Connection::read_more(const Patience& patience) {
  std::array<char, size_t{64} << 10U> buffer;
  const size_t count = TRY(channel_.receive(buffer, patience));
  unread_.append(buffer.data(), count);
  return count > 0;
}

}  // namespace rehome::s3
