#include "sdk/cpp/http/client.h"

#include <poll.h>

#include <ctime>

#include "sdk/cpp/http/connection.h"

namespace rehome::http {
namespace {

// Servers close idle connections soon after this, and a write that meets such a close has an unknown outcome.
constexpr Duration longest_idle = 10s;
constexpr long receive_buffer_size = 64L << 10U;

std::vector<std::string> header_lines(Headers headers, bool keeps_alive) {
  if (!keeps_alive) headers.emplace("Connection", "close");
  std::vector<std::string> lines;
  // To libcurl, "Name;" is a header with an empty value, and "Name:" removes one of its default headers.
  for (const auto& [name, value] : headers)
    lines.push_back(trim(value).empty() ? name + ";" : text("{}: {}", name, value));
  for (const std::string name : {"Accept", "Expect"}) {
    if (!headers.contains(name)) lines.push_back(name + ":");
  }
  return lines;
}

// One request on one connection: it feeds libcurl the request, and builds the response.
class Transfer {
 public:
  Transfer(Connection& connection, const Request& request) : connection_(connection), request_(request) {}

  Exchange run(const Timeouts& timeouts, bool keeps_alive) && {
    std::vector<std::string> lines = header_lines(request_.headers, keeps_alive);
    std::vector<curl_slist> list(lines.size() + 1);
    for (size_t i = 0; i < lines.size(); ++i)
      list[i] = {lines[i].data(), i + 1 < lines.size() ? &list[i + 1] : nullptr};
    connection_.set(CURLOPT_HTTPHEADER, list.data());
    set_options();

    const Fallible<> done = connection_.perform(timeouts);
    exchange_.may_have_been_sent = connection_.has_started_request();
    if (!done && !exchange_.fault) exchange_.fault = done.error();
    // libcurl accepts a head that the end of the connection cuts short.
    if (done && exchange_.response.status == 0) fail(Fault::Kind::closed, "it closed the connection");
    // libcurl rejects a malformed header, but the status before it still says what the server did.
    if (!done && done.error().kind == Fault::Kind::not_http && status() >= 200)
      exchange_.response.status = status();
    return std::move(exchange_);
  }

 private:
  void set_options() {
    connection_.set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    connection_.set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    connection_.set(CURLOPT_REQUEST_TARGET, request_.target.c_str());
    connection_.set(CURLOPT_UPLOAD, request_.body ? 1L : 0L);
    connection_.set(CURLOPT_INFILESIZE_LARGE, curl_off_t{request_.body ? request_.body->size : -1});
    connection_.set(CURLOPT_BUFFERSIZE, receive_buffer_size);
    connection_.set(CURLOPT_READFUNCTION, callback<&Transfer::give_body>);
    connection_.set(CURLOPT_HEADERFUNCTION, callback<&Transfer::take_head_line>);
    connection_.set(CURLOPT_WRITEFUNCTION, callback<&Transfer::take_body>);
    for (const CURLoption option : {CURLOPT_READDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA})
      connection_.set(option, this);
  }

  // Adapts a member function to libcurl, whose `item_size` is always 1. A fault ends the transfer:
  // CURL_READFUNC_ABORT is also a wrong count to the two callbacks that receive.
  template <size_t (Transfer::*Step)(char*, size_t)>
  static size_t callback(char* bytes, size_t /*item_size*/, size_t size, Transfer* self) {
    const size_t count = (self->*Step)(bytes, size);
    self->connection_.note_progress();
    return self->exchange_.fault ? CURL_READFUNC_ABORT : count;
  }

  size_t give_body(char* buffer, size_t size) {
    if (sent_ == request_.body->size) return 0;
    if (unsent_.empty()) unsent_ = request_.body->next_piece();
    if (unsent_.empty()) fail(Fault::Kind::cancelled);
    const size_t count = unsent_.copy(buffer, size);
    unsent_.remove_prefix(count);
    sent_ += static_cast<int64_t>(count);
    return count;
  }

  size_t take_head_line(char* bytes, size_t size) {
    Response& response = exchange_.response;
    const std::string_view line = trim({bytes, size});
    head_size_ += size;
    if (head_size_ > request_.max_head_size) return fail(Fault::Kind::too_large, "its reply is too large");
    if (response.status != 0) return size;  // A trailer.
    if (!line.empty()) {
      const auto [name, value] = split_once(line, ":");
      if (!line.starts_with("HTTP/")) response.headers[std::string(name)] = trim(value);
    } else if (status() < 200) {
      response.headers.clear();
    } else {
      response.status = status();
      body_use_ = request_.on_head(response);
      if (body_use_ == BodyUse::cancel) fail(Fault::Kind::cancelled);
    }
    return size;
  }

  size_t take_body(char* bytes, size_t size) {
    if (body_use_ == BodyUse::stream)
      return request_.on_body({bytes, size}) ? size : fail(Fault::Kind::cancelled);
    const size_t room = request_.max_body_size - exchange_.response.body.size();
    exchange_.response.body.append(bytes, std::min(size, room));
    return size <= room ? size : fail(Fault::Kind::too_large, "its reply is too large");
  }

  int status() const { return static_cast<int>(connection_.get<long>(CURLINFO_RESPONSE_CODE)); }

  // Records the fault. Returns 0, for a callback to return.
  size_t fail(Fault::Kind kind, std::string cause = "") {
    exchange_.fault = {kind, std::move(cause)};
    return 0;
  }

  Connection& connection_;
  const Request& request_;
  Exchange exchange_;
  std::string_view unsent_;
  int64_t sent_ = 0;
  size_t head_size_ = 0;
  BodyUse body_use_ = BodyUse::collect;
};

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

std::optional<Time> Response::time_header(const std::string& name) const {
  const std::string written = header(name);
  for (const char* format : {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT", "%a %b %d %T %Y"}) {
    std::tm parts{};
    const char* end = ::strptime(written.c_str(), format, &parts);
    if (end != nullptr && *end == '\0') return Time{::timegm(&parts) * 1000};
  }
  return std::nullopt;
}

Body Body::of(std::string_view bytes) {
  return {static_cast<int64_t>(bytes.size()), [bytes] { return bytes; }};
}

Exchange Client::send(const Request& request, const Timeouts& timeouts) {
  const Fallible<std::shared_ptr<Connection>> connection = take_connection();
  if (!connection) return {.fault = connection.error()};
  Exchange exchange = Transfer(**connection, request).run(timeouts, options_.max_idle_connections > 0);

  const Lock lock(mutex_);
  const auto is_fault = [&](Fault::Kind kind) { return exchange.fault && exchange.fault->kind == kind; };
  if (is_fault(Fault::Kind::untrusted) || is_fault(Fault::Kind::expired)) trust_ = {};
  // A server that refuses a request may not have read its body. MinIO then closes the connection unannounced.
  const bool was_refused = request.body && !exchange.response.is_success();
  if (!exchange.fault && !was_refused && idle_.size() < options_.max_idle_connections)
    idle_.push_back({*connection, Deadline(longest_idle)});
  drop_stale_connections();
  return exchange;
}

Fallible<std::shared_ptr<Connection>> Client::take_connection() {
  const Lock lock(mutex_);
  drop_stale_connections();
  if (!idle_.empty()) {
    std::shared_ptr<Connection> newest = std::move(idle_.back().connection);
    idle_.pop_back();
    return newest;
  }
  if (origin_.tls && !trust_.authorities) trust_ = TRY(Trust::load(options_.ca_file));
  auto fresh = std::make_shared<Connection>(origin_, Trust{trust_.authorities, options_.needs_alt_name});
  if (options_.uses_proxy) fresh->use_proxy_from_environment();
  return fresh;
}

// An idle connection is readable only if the server has closed it, or has sent bytes that nobody asked for.
void Client::drop_stale_connections() {
  std::erase_if(
      idle_, [](const Idle& each) { return each.expiry.passed() || each.connection->is_ready(POLLIN, 0); });
}

}  // namespace rehome::http
