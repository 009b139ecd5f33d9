#include "plugins/stores/store-s3/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "sdk/cpp/base/digest.h"

namespace rehome::s3 {
namespace {

// Also empties this thread's queue of errors.
std::string tls_complaint() {
  const int system_error = errno;
  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) return std::generic_category().message(ERR_GET_REASON(first));
  const char* reason = ERR_reason_error_string(first);
  return reason != nullptr ? reason : std::generic_category().message(system_error);
}

int send_without_signal(BIO* bio, const char* bytes, int size) {
  BIO_clear_retry_flags(bio);
  const auto socket = static_cast<int>(BIO_get_fd(BIO_next(bio), nullptr));
  const ssize_t sent = ::send(socket, bytes, static_cast<size_t>(size), MSG_NOSIGNAL);
  if (sent < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_write(bio);
  return static_cast<int>(sent);
}

// OpenSSL's own socket writes with write(2), and a plugin has no say in its host's signal handling.
BIO* new_writer(const Fd& socket) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_FILTER, "send without SIGPIPE");
    require_crypto(made != nullptr);
    BIO_meth_set_write(made, send_without_signal);
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  BIO* writer = BIO_new(method);
  require_crypto(writer != nullptr);
  return BIO_push(writer, BIO_new_socket(socket.get(), BIO_NOCLOSE));
}

Failure untrusted(const Endpoint& endpoint, long verdict) {
  const bool is_anothers =
      verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
  const bool is_untimely = verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
  const char* why = "name its authority in AWS_CA_BUNDLE, or in store-s3's ca_file";
  if (is_anothers) why = "it is for another host";
  if (is_untimely) why = "by this box's clock it has expired, or is not valid yet";
  return caused_by(
      failure(Code::unavailable, "the certificate of the S3 server {} is not trusted; {}", endpoint, why),
      X509_verify_cert_error_string(verdict));
}

}  // namespace

Result<Trust> load_trust(const Path& ca_file) {
  const Trust trust(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  require_crypto(trust != nullptr && SSL_CTX_set_min_proto_version(trust.get(), TLS1_2_VERSION) == 1);
  SSL_CTX_set_verify(trust.get(), SSL_VERIFY_PEER, nullptr);
  ERR_clear_error();
  if (ca_file.empty()) {
    require_crypto(SSL_CTX_set_default_verify_paths(trust.get()) == 1);
  } else if (SSL_CTX_load_verify_file(trust.get(), ca_file.c_str()) != 1) {
    return caused_by(failure(Code::unavailable, "cannot read certificates from {}", ca_file),
                     tls_complaint());
  }
  return trust;
}

Result<Channel> Channel::open(const Endpoint& endpoint, const Trust& trust, const Patience& patience) {
  Channel channel(endpoint, TRY(connect_to(endpoint, patience)));
  if (endpoint.tls) TRY(channel.shake_hands(trust, patience));
  return channel;
}

Status Channel::shake_hands(const Trust& trust, const Patience& patience) {
  tls_ = {SSL_new(trust.get()), SSL_free};
  SSL* tls = tls_.get();
  require_crypto(tls != nullptr);
  SSL_set_bio(tls, BIO_new_socket(socket_.get(), BIO_NOCLOSE), new_writer(socket_));
  SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const char* host = endpoint_.host.c_str();
  const bool is_named = endpoint_.is_numeric()
                            ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) == 1
                            : SSL_set1_host(tls, host) == 1 && SSL_set_tlsext_host_name(tls, host) == 1;
  if (!is_named) return out_of_reach(endpoint_, tls_complaint());

  const auto connect = [&] { return tls_step([&](size_t*) { return SSL_connect(tls); }); };
  const Result<size_t> shaken = drive(connect, patience);
  if (const long verdict = SSL_get_verify_result(tls); verdict != X509_V_OK)
    return untrusted(endpoint_, verdict);
  if (!shaken) return caused_by(Failure(shaken.error()), "in the TLS handshake: " + shaken.error().cause);
  if (SSL_is_init_finished(tls) != 1) return out_of_reach(endpoint_, "it ended the TLS handshake");
  return {};
}

Status Channel::send(std::string_view bytes, const Patience& patience) {
  const auto step = [&] {
    if (!tls_) return plain_step(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
    return tls_step(
        [&](size_t* count) { return SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), count); });
  };
  while (!bytes.empty()) {
    const size_t count = TRY(drive(step, patience));
    if (count == 0) return out_of_reach(endpoint_, "it closed the connection");
    bytes.remove_prefix(count);
  }
  return {};
}

Result<size_t> Channel::receive(std::span<char> buffer, const Patience& patience) {
  const auto step = [&] {
    if (!tls_) return plain_step(::recv(socket_.get(), buffer.data(), buffer.size(), 0), POLLIN);
    return tls_step(
        [&](size_t* count) { return SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), count); });
  };
  return drive(step, patience);
}

bool Channel::is_quiet() const {
  pollfd readable{.fd = socket_.get(), .events = POLLIN};
  return ::poll(&readable, 1, 0) == 0 && (!tls_ || SSL_pending(tls_.get()) == 0);
}

Result<size_t> Channel::drive(const std::function<Result<Step>()>& step, const Patience& patience) {
  while (true) {
    TRY(patience.context.check_not_cancelled());
    const Step taken = TRY(step());
    if (taken.awaited == 0) return taken.count;
    if (!TRY(await_socket(socket_, taken.awaited, patience)))
      return out_of_reach(endpoint_, text("nothing has moved for {}", format_duration(patience.stall)));
  }
}

Result<Channel::Step> Channel::plain_step(ssize_t returned, short awaited) const {
  if (returned >= 0) return Step{static_cast<size_t>(returned)};
  if (errno == EAGAIN || errno == EINTR) return Step{0, awaited};
  return out_of_reach(endpoint_, std::generic_category().message(errno));
}

Result<Channel::Step> Channel::tls_step(const std::function<int(size_t*)>& operation) const {
  ERR_clear_error();
  size_t count = 0;
  switch (SSL_get_error(tls_.get(), operation(&count))) {
    case SSL_ERROR_NONE:
    case SSL_ERROR_ZERO_RETURN:
      return Step{count};
    case SSL_ERROR_WANT_READ:
      return Step{0, POLLIN};
    case SSL_ERROR_WANT_WRITE:
      return Step{0, POLLOUT};
    default:
      return out_of_reach(endpoint_, tls_complaint());
  }
}

}  // namespace rehome::s3
