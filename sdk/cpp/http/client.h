// rehome's HTTP/1.1 client, on libcurl. store-s3, the pagers, the console client and the runtimes use it.
//
// It sends a request at most once, follows no redirect and raises no SIGPIPE. TLS is 1.2 or later, and the
// certificate and its host are always verified, also on the loopback.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/http/network.h"
#include "sdk/cpp/http/url.h"

namespace rehome::http {

struct HeaderOrder {
  bool operator()(const std::string& a, const std::string& b) const {
    return ascii_lower(a) < ascii_lower(b);
  }
};
// Headers by name. Letter case does not count in a lookup.
using Headers = std::map<std::string, std::string, HeaderOrder>;

struct Response {
  int status = 0;  // 0 until the head of the final response has arrived. 1xx responses are skipped.
  Headers headers;
  std::string body;

  bool is_success() const { return status / 100 == 2; }
  // Returns an empty string for a missing header.
  std::string header(const std::string& name) const;
  // Parses a header such as Date, in any of HTTP's three date formats.
  std::optional<Time> time_header(const std::string& name) const;
};

// A request body that is read piece by piece. It can be sent only once.
struct Body {
  // Borrows `bytes` until the request ends.
  static Body of(std::string_view bytes);

  int64_t size = 0;
  // Returns more bytes, which must stay valid until the next call. It is called until `size` bytes have been
  // sent. Returning none cancels the request.
  std::function<std::string_view()> next_piece;
};

// What to do with a response's body.
enum class BodyUse {
  collect,  // Put it into Response::body.
  stream,   // Pass it to Request::on_body.
  cancel,   // Close the connection without reading it.
};

// The callbacks run on the caller's thread, and must not throw.
struct Request {
  std::string method = "GET";
  std::string target;  // The path and the query, which are sent exactly as given.
  // The caller must keep line breaks out of them. Host and Content-Length are added if they are missing.
  Headers headers;
  std::optional<Body> body;

  size_t max_head_size = size_t{64} << 10U;
  size_t max_body_size = size_t{8} << 20U;  // For a body that is collected.
  // Called once, with the status and headers of the final response.
  std::function<BodyUse(const Response&)> on_head = [](const Response&) { return BodyUse::collect; };
  // Returning false cancels the request.
  std::function<bool(std::string_view piece)> on_body = [](std::string_view) { return true; };
};

// The result of a request.
struct Exchange {
  // After a fault, this holds as much as had arrived: a caller may act on a status whose body was lost.
  Response response;
  // Set unless the whole response arrived. A body that is shorter than its stated length is a fault.
  std::optional<Fault> fault;
  // If this is false, the server has certainly not seen the request.
  bool may_have_been_sent = false;
};

struct ClientOptions {
  // The authorities to trust, as for Trust::load. They are read for the first connection, and again after a
  // certificate was refused, so that repairing the file is enough.
  Path ca_file;
  bool needs_alt_name = false;  // See Trust.
  // Whether https requests go through the proxy in https_proxy or HTTPS_PROXY, unless no_proxy or NO_PROXY
  // lists the host. The proxy only relays the encrypted connection. Requests to the loopback never use it.
  // Nor do plain http requests, whose logins and secret URLs it could read.
  bool uses_proxy = false;
  // How many connections are kept open for later requests.
  size_t max_idle_connections = 0;
};

class Connection;

// Sends requests to one origin. Many threads may use it at once. Constructing it does no I/O.
class Client {
 public:
  explicit Client(Origin origin, ClientOptions options = {})
      : origin_(std::move(origin)), options_(std::move(options)) {}

  // Blocks until the response has ended, a fault occurs or the request is cancelled.
  Exchange send(const Request& request, const Timeouts& timeouts);

 private:
  struct Idle {
    std::shared_ptr<Connection> connection;
    Deadline expiry;
  };

  Fallible<std::shared_ptr<Connection>> take_connection();
  void drop_stale_connections() REQUIRES(mutex_);

  const Origin origin_;
  const ClientOptions options_;
  Mutex mutex_;
  Trust trust_ GUARDED_BY(mutex_);
  std::vector<Idle> idle_ GUARDED_BY(mutex_);
};

}  // namespace rehome::http
