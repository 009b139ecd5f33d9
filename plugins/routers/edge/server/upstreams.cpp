#include "plugins/routers/edge/server/upstreams.h"

#include <openssl/pem.h>

#include "plugins/routers/edge/address.h"
#include "plugins/routers/edge/identity.h"

namespace rehome::edge {
namespace {

// An app whose listen queue is full takes a connection only after the kernel's retries.
constexpr Duration app_connect_timeout = 20s;
constexpr Duration peer_connect_timeout = 3s;
constexpr Duration handshake_timeout = 10s;
// Some apps close an idle connection after 2 s. A peer keeps one for minutes.
constexpr Duration app_idle_limit = 1s;
constexpr Duration peer_idle_limit = 30s;
constexpr size_t most_idle = 256;
constexpr size_t most_warnings = 100;

using TlsContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

template <class T>
std::unique_ptr<T, void (*)(T*)> from_pem(const std::string& pem,
                                          T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                          void (*release)(T*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                   BIO_free);
  return {read(source.get(), nullptr, nullptr, nullptr), release};
}

// It trusts the deployment's authority, and none of the system's.
TlsContext tls_context(const Identity& identity) {
  TlsContext context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  const auto authority = from_pem(identity.authority, PEM_read_bio_X509, X509_free);
  const auto certificate = from_pem(identity.certificate, PEM_read_bio_X509, X509_free);
  const auto key = from_pem(identity.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!context || !authority || !certificate || !key ||
      SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get()) != 1 ||
      SSL_CTX_use_certificate(context.get(), certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1)
    return {nullptr, SSL_CTX_free};
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_mode(context.get(),
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  return context;
}

}  // namespace

Upstreams::Upstreams(Loop& loop, const Settings& settings, const RouteTable& table)
    : loop_(loop),
      table_(table),
      peer_patience_(settings.hold + settings.client_timeout),
      tls_(tls_context(settings.identity)) {}

Async<bool> Upstreams::accept_peer(Stream& stream) const {
  Tls tls(SSL_new(tls_.get()), SSL_free);
  if (tls) SSL_set_accept_state(tls.get());
  stream.keep_alive(peer_patience_);
  const std::string problem = co_await stream.start_tls(std::move(tls), handshake_timeout);
  const bool has_proven_key = problem.empty();
  co_return has_proven_key;
}

Async<Upstreams::Connected> Upstreams::connect_to_peer(Peer peer) {
  Connected result{nullptr, "it has no address"};
  for (const std::string& address : peer.addresses) {
    const Endpoint endpoint = Endpoint::parse(address).value_or(Endpoint());
    boost::system::error_code malformed;
    const asio::ip::tcp::endpoint to(asio::ip::make_address(endpoint.host, malformed), endpoint.port);
    Tls tls(SSL_new(tls_.get()), SSL_free);
    if (malformed || !tls || SSL_set1_host(tls.get(), certified_name(peer.box).c_str()) != 1) continue;
    SSL_set_connect_state(tls.get());
    const auto stream = std::make_shared<Stream>(loop_, Socket(loop_.executor()));
    result.problem = co_await stream->connect(to, peer_connect_timeout);
    if (result.problem.empty())
      result.problem = co_await stream->start_tls(std::move(tls), handshake_timeout);
    if (!result.problem.empty()) continue;
    stream->keep_alive(peer_patience_);
    result.stream = stream;
    preferred_[peer.box] = address;
    break;
  }
  co_return result;
}

Async<SharedStream> Upstreams::connect(const Visit& visit) {
  const Destination& destination = visit.destination();
  if (destination.kind == Destination::Kind::app) {
    const auto stream = std::make_shared<Stream>(loop_, Socket(loop_.executor()));
    const asio::ip::tcp::endpoint to(asio::ip::address_v4::loopback(),
                                     static_cast<uint16_t>(destination.port));
    const std::string problem = co_await stream->connect(to, app_connect_timeout);
    // While the kernel was retrying, the port may have gone to another instance.
    co_return problem.empty() && table_.has_port(visit.host(), destination.port) ? stream : nullptr;
  }
  Peer peer{destination.peer, *table_.addresses_of(destination.peer)};
  std::ranges::stable_partition(peer.addresses,
                                [&](const std::string& each) { return each == preferred_[peer.box]; });
  const Connected connected = co_await connect_to_peer(peer);
  if (!connected.stream) want_peer(peer.box);
  const bool is_news = std::exchange(peer_problems_[peer.box], connected.problem) != connected.problem;
  if (is_news && !connected.stream && warnings_.size() < most_warnings)
    warnings_.push_back(
        text("box {} cannot be reached at {}: {}", peer.box, join(peer.addresses), connected.problem));
  co_return connected.stream;
}

Async<std::string> Upstreams::try_peer(Peer peer) {
  const Connected connected = co_await connect_to_peer(std::move(peer));
  if (!connected.stream) co_return connected.problem;
  // A request without a note is answered by the peer itself.
  co_await connected.stream->write("OPTIONS * HTTP/1.1\r\nHost: edge\r\n\r\n", handshake_timeout);
  const Stream::Read read = co_await connected.stream->fill(handshake_timeout);
  const bool has_answered =
      read == Stream::Read::data && connected.stream->unread().starts_with("HTTP/1.1 200 ");
  co_return has_answered ? "" : "it does not answer a request";
}

Upstreams::Pool& Upstreams::pool_of(const Visit& visit) {
  const Destination& destination = visit.destination();
  return destination.kind == Destination::Kind::app ? app_pools_[visit.host()]
                                                    : peer_pools_[destination.peer];
}

SharedStream Upstreams::reuse(const Visit& visit, bool is_repeatable) {
  Pool& pool = pool_of(visit);
  while (!pool.empty()) {
    SharedStream stream = std::move(pool.back().stream);
    pool.pop_back();
    // The idle one is closed then, because an app that serves one connection at a time would wait on it.
    if (visit.destination().kind == Destination::Kind::app && !is_repeatable) return nullptr;
    if (stream->is_quiet()) return stream;
  }
  return nullptr;
}

void Upstreams::keep(const Visit& visit, SharedStream stream) {
  const bool is_app = visit.destination().kind == Destination::Kind::app;
  if (is_app && table_.destination(visit.host()).port != visit.destination().port) return;
  if (Pool& pool = pool_of(visit); pool.size() < most_idle) pool.push_back({std::move(stream), Clock::now()});
}

void Upstreams::sweep() {
  const Clock::time_point now = Clock::now();
  const auto expire = [&](Pool& pool, Duration limit) {
    std::erase_if(pool, [&](const Idle& idle) { return now - idle.since > limit; });
  };
  for (auto& [box, pool] : peer_pools_) expire(pool, peer_idle_limit);
  for (auto& [host, pool] : app_pools_) expire(pool, app_idle_limit);
  std::erase_if(app_pools_, [&](const auto& entry) {
    return entry.second.empty() || table_.destination(entry.first).kind != Destination::Kind::app;
  });
}

News Upstreams::take_news() {
  News news{{wanted_peers_.begin(), wanted_peers_.end()}, std::exchange(warnings_, {})};
  wanted_peers_.clear();
  return news;
}

}  // namespace rehome::edge
