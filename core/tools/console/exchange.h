// HTTP/1.1 on one connection, which carries one request and one reply. HttpServer makes an Exchange for each
// client.
//
// Poco parses and formats the messages. Its HTTPServer is not used, because that answers some requests before
// a handler has checked their token, and limits the time of each read rather than of the whole request.
#pragma once

#include <map>

#include "core/protocol/refusal.h"

namespace Poco::Net {
class StreamSocket;
}

namespace rehome::console {

// An HTTP response, from the console or from an agent's metrics port.
struct Reply {
  int status = 200;
  Value body;
  std::map<std::string, std::string> headers;
  std::string cause;  // Raw error text for the log. It is never sent.
  // If set, `body` is a string that is sent as it is. If empty, `body` is sent as JSON.
  std::string content_type;
};

// Returns the reply for a refusal, with the HTTP status of its code.
inline Reply reply_of(const Refusal& refusal) {
  return {.status = http_status(refusal.code), .body = encode(refusal), .cause = refusal.cause};
}

// Returns the reply to a request that is wrong at the level of HTTP.
inline Reply bad_request(int status, std::string sentence) {
  return {status, encode(Refusal(RefusalCode::invalid_request, std::move(sentence)))};
}

// Returns the reply to an unknown path, and to any request from somebody who is not an operator. It is always
// the same, so it reveals nothing.
inline Reply no_such_route() { return reply_of({RefusalCode::not_found, "there is no such route"}); }

// The limits on a request's head and on its body, in bytes.
constexpr size_t largest_head = size_t{16} << 10U;
constexpr size_t largest_body = size_t{16} << 10U;

// The request line and the headers that the console uses.
struct RequestHead {
  std::string method;
  std::string target;          // The path and the query.
  std::string token;           // The bearer token, or empty.
  std::string content_length;  // As it was sent, and not yet checked.
  bool has_transfer_encoding = false;
  bool expects_continue = false;
  std::string cookies;
  std::string proof;  // The header Rehome-Proof, which goes with a session's cookie.
  std::string origin;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  bool is_read_only() const { return method == "GET" || method == "HEAD"; }
};

// Reads one request and sends its reply. Not thread-safe. Every method that uses the socket blocks, and
// throws Poco::Exception if the connection ends early.
class Exchange {
 public:
  explicit Exchange(Poco::Net::StreamSocket& socket) : socket_(socket) {}

  // A head that is malformed or too large is returned as an empty one, which has no token.
  RequestHead read_head();
  // Returns the body, or the reply to send if its length is malformed or too large, or if it is chunked.
  tl::expected<std::string, Reply> read_body(const RequestHead& head);
  // The bytes that are sent depend only on `reply`, and on whether the request was a HEAD.
  void send(const RequestHead& head, const Reply& reply);
  // Returns whether the client may still be sending a part of the request that will not be read.
  bool has_unread_input() const { return has_unread_input_; }

 private:
  void receive_more();
  void send_bytes(std::string_view bytes);

  Poco::Net::StreamSocket& socket_;
  std::string received_;
  bool has_unread_input_ = true;
};

}  // namespace rehome::console
