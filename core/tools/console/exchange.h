// HTTP/1.1 on one connection: one request, and one reply.
//
// Poco parses and frames. Its HTTPServer is not used, because that answers some requests before a handler
// has seen their token, and bounds each read rather than the whole request.
#pragma once

#include <map>

#include "core/protocol/refusal.h"

namespace Poco::Net {
class StreamSocket;
}

namespace rehome::console {

struct Reply {
  int status = 200;
  Value body;
  std::map<std::string, std::string> headers;
  std::string cause;         // For the log.
  std::string content_type;  // Of a body that is a string, and is sent as it is. Empty: the body is JSON.
};

inline Reply reply_of(const Refusal& refusal) {
  return {.status = http_status(refusal.code), .body = encode(refusal), .cause = refusal.cause};
}

// For a request that is wrong as HTTP.
inline Reply bad_request(int status, std::string sentence) {
  return {status, encode(Refusal(RefusalCode::invalid_request, std::move(sentence)))};
}

// It depends on nothing, so that it tells nobody anything.
inline Reply no_such_route() { return reply_of({RefusalCode::not_found, "there is no such route"}); }

constexpr size_t largest_head = size_t{16} << 10U;
constexpr size_t largest_body = size_t{16} << 10U;

struct RequestHead {
  std::string method;
  std::string target;
  std::string token;
  std::string content_length;
  bool has_transfer_encoding = false;
  bool expects_continue = false;
  std::string cookies;
  std::string proof;  // Of a session.
  std::string origin;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  bool is_read_only() const { return method == "GET" || method == "HEAD"; }
};

// Every method blocks, and throws Poco::Exception when the connection ends before it should.
class Exchange {
 public:
  explicit Exchange(Poco::Net::StreamSocket& socket) : socket_(socket) {}

  // A head that is malformed or too large reads as an empty one, which has no token.
  RequestHead read_head();
  tl::expected<std::string, Reply> read_body(const RequestHead& head);
  // The bytes depend on nothing but the reply, and on whether the request was a HEAD.
  void send(const RequestHead& head, const Reply& reply);
  // Whether the client may be in the middle of a request that will not be read.
  bool has_unread_input() const { return has_unread_input_; }

 private:
  void receive_more();
  void send_bytes(std::string_view bytes);

  Poco::Net::StreamSocket& socket_;
  std::string received_;
  bool has_unread_input_ = true;
};

}  // namespace rehome::console
