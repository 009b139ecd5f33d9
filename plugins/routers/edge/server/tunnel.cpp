// Connections whose bytes the edge does not read: WebSockets, and those to a port on which it stands in.
#include "plugins/routers/edge/server/proxy.h"

namespace rehome::edge {
namespace {

// A plain connection is held this long for its first bytes. Most clients speak first, and the app then gets
// connection and request together, or neither.
constexpr Duration first_bytes_timeout = 200ms;
// A pause waits this long for an answer on a plain connection. There may be none to come.
constexpr Duration answer_patience = 2s;
// How long a silent client's machine may be out of reach.
constexpr Duration tunnel_patience = 10min;

Async<> copy_to_upstream(Proxy& proxy, SharedStream client, SharedStream upstream,
                         std::shared_ptr<Visit> visit) {
  for (Stream::Read read = Stream::Read::data; read != Stream::Read::end;
       read = co_await client->fill(no_timeout)) {
    if (read != Stream::Read::data) co_return upstream->abort();
    if (client->unread().empty()) continue;
    if (visit) visit->count_in_flight(answer_patience);
    if (visit && visit->note()) proxy.dispatcher.table().note_forwarded(visit->host(), Time::now());
    // After a failure, the other direction still delivers what the app has sent.
    const bool is_written = co_await upstream->write(client->unread(), no_timeout);
    if (!is_written) co_return;
    client->consume_up_to({});
  }
  upstream->finish_sending();
}

Async<> copy_to_client(SharedStream client, SharedStream upstream, std::shared_ptr<HostUse> use,
                       std::shared_ptr<Visit> visit) {
  for (Stream::Read read = Stream::Read::data; read == Stream::Read::data;
       read = co_await upstream->fill(no_timeout)) {
    if (upstream->unread().empty()) continue;
    if (visit) visit->stop_counting();
    if (visit) visit->note_taken();
    const bool is_written = co_await client->write(upstream->unread(), no_timeout);
    if (!is_written) {
      client->abort();
      co_return upstream->abort();
    }
    upstream->consume_up_to({});
  }
  if (visit) visit->stop_counting();
  use.reset();
  client->finish_sending();
}

}  // namespace

void join_streams(Proxy& proxy, const SharedStream& client, const SharedStream& upstream,
                  const std::shared_ptr<HostUse>& use, const std::shared_ptr<Visit>& visit) {
  client->on_hang_up(nullptr);
  client->keep_alive(tunnel_patience);
  proxy.loop.spawn(copy_to_upstream(proxy, client, upstream, visit));
  proxy.loop.spawn(copy_to_client(client, upstream, use, visit));
}

Async<> serve_plain(Proxy& proxy, SharedStream client, std::string host, PeerNote note) {
  if (note.revision == 0) {
    const Stream::Read first = co_await client->fill(first_bytes_timeout);
    if (first == Stream::Read::failed || first == Stream::Read::end) co_return;
  }
  const auto visit = std::make_shared<Visit>(proxy.dispatcher, host, note);
  client->on_hang_up([waiting = visit.get()](Stream::OtherSide side) {
    if (side == Stream::OtherSide::gone) waiting->refuse(Visit::Refusal::client_gone);
  });
  SharedStream upstream;
  while (!upstream) {
    const Visit::Refusal refusal = co_await visit->admit();
    if (refusal != Visit::Refusal::none || client->other_side() == Stream::OtherSide::gone) {
      proxy.dispatcher.count_error("connection_dropped");
      co_return client->abort();
    }
    upstream = co_await proxy.upstreams.connect(*visit);
    if (!upstream) visit->note_unreachable();
  }
  client->on_hang_up(nullptr);
  if (const std::optional<PeerNote> next = visit->note()) {
    proxy.note_forwarded(*visit);
    std::string head;
    write_tunnel_head(host, *next, head);
    head += client->unread();
    client->consume_up_to({});
    co_await upstream->write(head, no_timeout);
    visit->note_taken();
  }
  visit->count_in_flight(answer_patience);
  join_streams(proxy, client, upstream, nullptr, visit);
}

}  // namespace rehome::edge
