#include "plugins/lib/pager/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <array>

namespace rehome::pager {
namespace {

using Context = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

// Also empties the thread's queue of errors, which the rest of the process shares.
std::string take_error() {
  std::array<char, 256> words{};
  ERR_error_string_n(ERR_get_error(), words.data(), words.size());
  ERR_clear_error();
  return words.data();
}

void require(bool done) {
  if (!done) throw unavailable("TLS cannot be set up", take_error());
}

void load_authorities(SSL_CTX* context, const std::string& file) {
  if (file.empty()) return require(SSL_CTX_set_default_verify_paths(context) == 1);
  // Opening a pipe could take for ever.
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    throw invalid("`ca_file` is not there, or is not a regular file");
  if (SSL_CTX_load_verify_file(context, file.c_str()) != 1)
    throw invalid("`ca_file` cannot be read as PEM certificates", take_error());
}

Context context_for(const Trust& trust) {
  Context context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  require(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  load_authorities(context.get(), trust.ca_file);
  return context;
}

void expect_host(SSL* session, std::string host) {
  if (host.ends_with('.')) host.pop_back();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return;
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  require(SSL_set1_host(session, host.c_str()) == 1 && SSL_set_tlsext_host_name(session, host.c_str()) == 1);
}

}  // namespace

Trust Trust::from(const Config& config, bool uses_tls) {
  Trust trust{config.text("ca_file")};
  if (!config.has("ca_file")) return trust;
  if (!uses_tls) throw invalid("`ca_file` is given but TLS is off; turn it on, or remove the key");
  if (!trust.ca_file.starts_with('/')) throw invalid("`ca_file` must be an absolute path");
  context_for(trust);
  return trust;
}

template <class Step>
int Tls::drive(Step step) {
  while (true) {
    ERR_clear_error();
    const int count = step();
    const int state = SSL_get_error(session_.get(), count);
    if (state == SSL_ERROR_ZERO_RETURN) return 0;
    if (state != SSL_ERROR_NONE && state != SSL_ERROR_WANT_READ) throw failure();
    flush();
    if (state == SSL_ERROR_NONE) return count;
    const std::string bytes = socket_->receive();
    if (bytes.empty()) return 0;
    require(BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size())) > 0);
  }
}

Tls::Tls(Socket& socket, const std::string& host, const Trust& trust)
    : socket_(&socket), session_(SSL_new(context_for(trust).get()), SSL_free) {
  SSL* session = session_.get();
  require(session != nullptr);
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  require(SSL_get_rbio(session) != nullptr && SSL_get_wbio(session) != nullptr);
  expect_host(session, host);
  if (drive([&] { return SSL_connect(session); }) == 0)
    throw unavailable("the service closed the connection in the TLS handshake");
}

void Tls::send(std::string_view bytes) {
  if (drive([&] { return SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size())); }) == 0)
    throw unavailable("the service closed the connection");
}

std::string Tls::receive() {
  std::string bytes(4096, '\0');
  bytes.resize(drive([&] { return SSL_read(session_.get(), bytes.data(), static_cast<int>(bytes.size())); }));
  return bytes;
}

void Tls::flush() {
  BIO* outgoing = SSL_get_wbio(session_.get());
  std::string bytes(BIO_ctrl_pending(outgoing), '\0');
  if (bytes.empty()) return;
  require(BIO_read(outgoing, bytes.data(), static_cast<int>(bytes.size())) > 0);
  socket_->send(bytes);
}

Problem Tls::failure() const {
  const std::string error = take_error();
  const long verdict = SSL_get_verify_result(session_.get());
  if (verdict == X509_V_OK) return unavailable("TLS with the service failed", error);
  const bool is_misnamed =
      verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
  return forbidden(is_misnamed ? "the service's certificate is for another host"
                               : "the service's certificate is not trusted; a private CA goes in `ca_file`",
                   X509_verify_cert_error_string(verdict));
}

}  // namespace rehome::pager
