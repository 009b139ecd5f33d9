#include "core/tools/console/exchange.h"

#include <Poco/Net/HTTPRequest.h>
#include <Poco/Net/HTTPResponse.h>
#include <Poco/Net/NetException.h>
#include <Poco/Net/StreamSocket.h>
#include <Poco/String.h>

#include <array>
#include <charconv>
#include <sstream>

namespace rehome::console {
namespace {

constexpr std::string_view end_of_head = "\r\n\r\n";

RequestHead parse_head(const std::string& bytes) {
  std::istringstream stream(bytes);
  Poco::Net::HTTPRequest request;
  std::string scheme;
  std::string credentials;
  try {
    request.read(stream);
    if (request.hasCredentials()) request.getCredentials(scheme, credentials);
  } catch (const Poco::Exception&) {
    return {};
  }
  RequestHead head{.method = request.getMethod(), .target = request.getURI()};
  if (Poco::icompare(scheme, "Bearer") == 0) head.token = credentials;
  // Join repeated Content-Length headers with a comma, so that body_size() rejects them.
  for (const auto& [name, value] : request) {
    if (Poco::icompare(name, "Content-Length") != 0) continue;
    head.content_length += (head.content_length.empty() ? "" : ",") + value;
  }
  head.has_transfer_encoding = request.has("Transfer-Encoding");
  head.expects_continue = request.getExpectContinue();
  head.cookies = request.get("Cookie", "");
  head.proof = request.get("Rehome-Proof", "");
  head.origin = request.get("Origin", "");
  return head;
}

tl::expected<size_t, Reply> body_size(const RequestHead& head) {
  if (head.has_transfer_encoding)
    return tl::unexpected(bad_request(411, "send the body with a Content-Length"));
  const std::string& digits = head.content_length;
  if (digits.find_first_not_of("0123456789") != std::string::npos) {
    return tl::unexpected(bad_request(400, "send one Content-Length, as a number"));
  }
  size_t size = 0;
  const std::errc error = std::from_chars(digits.data(), digits.data() + digits.size(), size).ec;
  if (error == std::errc::result_out_of_range || size > largest_body) {
    return tl::unexpected(bad_request(413, text("send a body of {} at most", format_bytes(largest_body))));
  }
  return size;
}

}  // namespace

RequestHead Exchange::read_head() {
  while (received_.find(end_of_head) == std::string::npos && received_.size() <= largest_head) receive_more();
  const size_t end = received_.find(end_of_head);
  if (end > largest_head) return {};
  RequestHead head = parse_head(received_.substr(0, end + end_of_head.size()));
  received_.erase(0, end + end_of_head.size());
  has_unread_input_ = head.method.empty() || body_size(head) != 0U;
  return head;
}

tl::expected<std::string, Reply> Exchange::read_body(const RequestHead& head) {
  const size_t size = TRY(body_size(head));
  if (head.expects_continue && received_.size() < size) send_bytes("HTTP/1.1 100 Continue\r\n\r\n");
  while (received_.size() < size) receive_more();
  has_unread_input_ = false;
  return received_.substr(0, size);
}

void Exchange::send(const RequestHead& head, const Reply& reply) {
  using Poco::Net::HTTPResponse;
  const bool is_json = reply.content_type.empty();
  const std::string body = is_json ? to_json(reply.body) + "\n" : reply.body.as_string();
  HTTPResponse response(HTTPResponse::HTTP_1_1, static_cast<HTTPResponse::HTTPStatus>(reply.status));
  response.setContentType(is_json ? "application/json" : reply.content_type);
  response.setContentLength(static_cast<std::streamsize>(body.size()));
  response.set("Cache-Control", "no-store");
  response.set("Connection", "close");
  response.set("X-Content-Type-Options", "nosniff");
  for (const auto& [name, value] : reply.headers) response.set(name, value);
  std::ostringstream bytes;
  response.write(bytes);
  if (head.method != "HEAD") bytes << body;
  send_bytes(bytes.str());
}

void Exchange::receive_more() {
  std::array<char, 4096> buffer{};
  const int count = socket_.receiveBytes(buffer.data(), buffer.size());
  if (count <= 0) throw Poco::Net::ConnectionAbortedException();
  received_.append(buffer.data(), static_cast<size_t>(count));
}

void Exchange::send_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const int count = socket_.sendBytes(bytes.data(), static_cast<int>(bytes.size()));
    if (count <= 0) throw Poco::Net::ConnectionAbortedException();
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

}  // namespace rehome::console
