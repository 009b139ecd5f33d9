// What the edge makes of the heads that pass through it: which host a request is for, and which header fields
// the next hop gets. It does no I/O.
#pragma once

#include "plugins/routers/edge/rules/message_parser.h"
#include "sdk/cpp/base/time.h"
#include "sdk/cpp/types/app.h"

namespace rehome::edge {

// Who has sent a request to this edge.
struct Sender {
  enum class Kind { client, proxy, peer };
  Kind kind = Kind::client;
  std::string address;
};

// What one edge tells the next about a request, in the field Rehome-Edge.
struct PeerNote {
  int64_t revision = 0;  // Of the record that names the receiver as the holder.
  Duration held{};       // How long the request has been held so far.
};

// Returns the host that the request is for, in lower case and without a port. Returns nothing if the request
// names none or several, or if its target is of no form that an app takes.
std::optional<std::string> host_of(const Head& request);
// Returns nothing unless the request has a valid note. Only a peer's can be trusted.
std::optional<PeerNote> peer_note_of(const Head& request);
// Whether it has a field such as X-Forwarded-For.
bool has_forwarding_field(const Head& request);
// Whether the request only reads, and has no body. No other is ever sent twice.
bool is_repeatable(const Head& request);
// Whether the request neither wakes the app nor keeps it awake. One that may write is never ignored, since
// the edge would answer it in the app's place.
bool is_ignored(const Head& request, const SleepRules& rules);
// Whether the request asks for another protocol, such as WebSocket, that the edge passes on.
bool asks_for_upgrade(const Head& request);

// Appends the request's head as the next hop gets it. `note` is given if that is another edge.
void write_request_head(const Head& request, const Sender& sender, const std::optional<PeerNote>& note,
                        std::string& output);
// Appends the head with which an edge asks another for a plain connection to the host's app.
void write_tunnel_head(const std::string& host, const PeerNote& note, std::string& output);

// How a response goes to the client.
struct Delivery {
  bool as_chunks = false;
  bool keeps_alive = false;
};
// `has_body` is false if the response ends with its head. `may_keep_alive` is the edge's own wish.
Delivery delivery_of(const Head& request, const Head& response, bool has_body, bool may_keep_alive);
void write_response_head(const Head& request, const Head& response, const Delivery& delivery,
                         std::string& output);
// Returns a whole response of the edge's own, with `sentence` as its body. The connection closes after it.
// `retry_after` is for status 503.
std::string own_response(const Head& request, int status, std::string_view sentence,
                         Duration retry_after = 5s);

}  // namespace rehome::edge
