// What the edge reads from clients and from apps, and what it passes on.
#include "plugins/routers/edge/rules/forwarding.h"
#include "tests/fuzz/targets.h"

namespace rehome::fuzzing {
namespace {

using namespace edge;

struct ReadMessage {
  Head head;
  std::string body;
  size_t size = 0;  // How much of the input it took.
};

// Gives the parser `step` more bytes at a time.
template <class Parser>
std::optional<ReadMessage> read_message(std::string_view input, size_t step, bool as_chunks = false) {
  ReadMessage message;
  Parser parser(message.head);
  bool has_head = false;
  for (size_t arrived = 0; arrived < input.size();) {
    arrived = std::min(input.size(), arrived + step);
    // A copy of the exact size lets a sanitizer see a read past the end.
    const std::vector<char> bytes(input.begin() + message.size, input.begin() + arrived);
    std::string_view rest(bytes.data(), bytes.size());
    Parsed parsed = has_head ? Parsed::done : parser.read_head(rest);
    has_head = parsed == Parsed::done;
    if (has_head) parsed = parser.read_body(rest, message.body, as_chunks && message.head.is_chunked);
    message.size = arrived - rest.size();
    if (parsed == Parsed::done) return message;
    if (parsed != Parsed::needs_more) break;
  }
  return std::nullopt;
}

template <class Parser>
std::optional<ReadMessage> read_both_ways(std::string_view input) {
  std::optional<ReadMessage> whole = read_message<Parser>(input, input.size());
  const std::optional<ReadMessage> split = read_message<Parser>(input, 1 + input.size() % 7);
  require(!whole || !split || (whole->body == split->body && whole->size == split->size),
          "where a message ends does not depend on how it arrives");
  return whole;
}

bool pass_request(std::string_view input) {
  const std::optional<ReadMessage> request = read_both_ways<RequestParser>(input);
  const std::optional<std::string> host = request ? host_of(request->head) : std::nullopt;
  if (!host) return false;
  std::string sent;
  write_request_head(request->head, {Sender::Kind::client, "192.0.2.1"}, std::nullopt, sent);
  sent += read_message<RequestParser>(input, input.size(), true).value().body;
  const std::optional<ReadMessage> received = read_message<RequestParser>(sent, sent.size());
  require(received && received->size == sent.size() && received->body == request->body,
          "the app gets exactly one request, with the same body");
  require(host_of(received->head) == host, "it is for the same host");
  require(!peer_note_of(received->head), "a client cannot speak as a peer");
  for (const Head::Field& field : received->head.fields) {
    require(!boost::beast::iequals(received->head.name(field), "X-Forwarded-For") ||
                received->head.value(field) == "192.0.2.1",
            "a client cannot claim another address");
  }
  return true;
}

bool pass_response(std::string_view input) {
  const std::optional<ReadMessage> response = read_both_ways<ResponseParser>(input);
  if (!response || response->head.status < 200) return false;
  const Head request{.keeps_alive = true};
  std::string sent;
  write_response_head(request, response->head, {response->head.is_chunked, true}, sent);
  sent += read_message<ResponseParser>(input, input.size(), true).value().body;
  const std::optional<ReadMessage> received = read_message<ResponseParser>(sent, sent.size());
  require(received && received->size == sent.size() && received->body == response->body,
          "the client gets exactly one response, with the same body");
  return true;
}

bool pass_http(std::string_view input) { return pass_request(input) || pass_response(input); }

std::vector<std::string> http_seeds() {
  return {
      "GET /a?b=c HTTP/1.1\r\nHost: a.example:80\r\nX-Forwarded-For: 10.0.0.1\r\nRehome-Edge: 7 0\r\n\r\n",
      "POST http://a/ HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\nhello",
      "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1;x=\"y\"\r\na\r\n0\r\nS: 1\r\n\r\n",
      "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade, X\r\nUpgrade: websocket\r\nX: a\r\n b\r\n\r\n",
      "OPTIONS * HTTP/1.0\r\nHost: [::1]\r\nConnection: keep-alive\r\n\r\n",
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 1\r\n\r\n",
      "HTTP/1.0 404 Not Found\r\nContent-Length: 2\r\nConnection: close\r\n\r\nno"};
}

}  // namespace

Target http_target() { return {"http", pass_http, http_seeds}; }

}  // namespace rehome::fuzzing
