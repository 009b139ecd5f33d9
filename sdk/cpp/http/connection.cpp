#include "sdk/cpp/http/connection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "sdk/cpp/base/ascii.h"

namespace rehome::http {
namespace {

using Kind = Fault::Kind;

// Also empties this thread's OpenSSL error queue, which the rest of the process shares.
std::string take_openssl_error() {
  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) return std::generic_category().message(ERR_GET_REASON(first));
  const char* reason = ERR_reason_error_string(first);
  return reason != nullptr ? reason : "";
}

Fault certificate_fault(long verdict) {
  Fault fault{Kind::untrusted, X509_verify_cert_error_string(verdict)};
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
    fault.kind = Kind::wrong_host;
  if (verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID)
    fault.kind = Kind::expired;
  return fault;
}

std::string_view proxy_in_environment() {
  for (const char* name : {"https_proxy", "HTTPS_PROXY"}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

int unacknowledged_bytes(int socket) {
  int count = 0;
  ::ioctl(socket, SIOCOUTQ, &count);
  return count;
}

}  // namespace

Fallible<Trust> Trust::load(const Path& ca_file) {
  Trust trust{{X509_STORE_new(), X509_STORE_free}};
  X509_STORE* store = trust.authorities.get();
  ERR_clear_error();
  if (store != nullptr && (ca_file.empty() ? X509_STORE_set_default_paths(store)
                                           : X509_STORE_load_file(store, ca_file.c_str())) == 1)
    return trust;
  return tl::unexpected(Fault{Kind::bad_ca_file, take_openssl_error()});
}

Libcurl::Libcurl() : library_(::dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL)) {
  if (error.empty() && global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) error = "libcurl cannot be initialised";
}

void* Libcurl::find(const char* name) {
  void* function = library_ != nullptr ? ::dlsym(library_, name) : nullptr;
  if (function == nullptr && error.empty()) error = text("libcurl cannot be loaded: {}", ::dlerror());
  return function;
}

const Libcurl& libcurl() {
  static const Libcurl loaded;
  return loaded;
}

void preload() { libcurl(); }

Connection::Connection(Origin origin, Trust trust) : origin_(std::move(origin)), trust_(std::move(trust)) {
  if (!libcurl().error.empty()) return;
  easy_ = libcurl().easy_init();
  multi_ = libcurl().multi_init();
  is_set_up_ = easy_ != nullptr && multi_ != nullptr;
  set(CURLOPT_URL, origin_.url().c_str());
  set(CURLOPT_ERRORBUFFER, error_.data());
  set(CURLOPT_PROXY, "");
  // A plugin may not change how its host handles signals.
  set(CURLOPT_NOSIGNAL, 1L);
  // A name lookup cannot be interrupted. This leaves its thread to finish alone, instead of waiting for it.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_OPENSOCKETFUNCTION, open_socket);
  set(CURLOPT_OPENSOCKETDATA, this);
  set(CURLOPT_CLOSESOCKETFUNCTION, close_socket);
  set(CURLOPT_CLOSESOCKETDATA, this);
  set(CURLOPT_PREREQFUNCTION, start_request);
  set(CURLOPT_PREREQDATA, this);
  if (!origin_.tls) return;
  set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  set(CURLOPT_SSL_ENABLE_ALPN, 0L);
  // configure_tls has OpenSSL check both the chain and the host, since libcurl's own host check gives no
  // error code of its own. A libcurl that is not built on OpenSSL does not support this callback.
  set(CURLOPT_SSL_CTX_FUNCTION, configure_tls);
  set(CURLOPT_SSL_CTX_DATA, this);
  set(CURLOPT_SSL_VERIFYHOST, 0L);
  set(CURLOPT_CAINFO, nullptr);
  set(CURLOPT_CAPATH, nullptr);
}

Connection::~Connection() {
  if (easy_ != nullptr) libcurl().easy_cleanup(easy_);
  if (multi_ != nullptr) libcurl().multi_cleanup(multi_);
}

void Connection::use_proxy_from_environment() {
  const std::string_view written = proxy_in_environment();
  // libcurl resolves every name under .localhost to the loopback, as RFC 6761 asks.
  has_proxy_ =
      !written.empty() && origin_.tls && !origin_.is_loopback() && !origin_.host.ends_with(".localhost");
  if (!has_proxy_) return;
  auto [scheme, address] = split_once(written, "://");
  if (address.empty()) address = std::exchange(scheme, "http");
  // The login is passed separately, because libcurl's errors quote the proxy's URL.
  if (const size_t at = address.rfind('@'); at != std::string_view::npos) {
    set(CURLOPT_PROXYUSERPWD, std::string(address.substr(0, at)).c_str());
    address.remove_prefix(at + 1);
  }
  // libcurl applies NO_PROXY, and only then parses the proxy. So an unusable proxy is replaced with words
  // that libcurl rejects and quotes, and the hosts in NO_PROXY stay reachable.
  const auto url = Url::parse(text("{}://{}", scheme, address));
  const bool is_usable = url && !url->origin.tls;
  set(CURLOPT_PROXY, is_usable ? url->origin.url().c_str() : "HTTPS_PROXY, which must be http://HOST:PORT");
  if (is_usable) set(CURLOPT_PROXYPORT, long{url->origin.port});
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
}

void Connection::take_over(const Connection& plain) {
  inherited_socket_ = plain.socket();
  // libcurl 7.88 calls connect() on the socket all the same. Linux lets that succeed, because it is the first
  // such call since the connection was established.
  set(
      CURLOPT_SOCKOPTFUNCTION,
      +[](void*, curl_socket_t, curlsocktype) { return CURL_SOCKOPT_ALREADY_CONNECTED; });
}

curl_socket_t Connection::open_socket(Connection* self, curlsocktype /*purpose*/, curl_sockaddr* address) {
  if (self->has_connected_) return CURL_SOCKET_BAD;
  const int opened = self->inherited_socket_ >= 0
                         ? ::fcntl(self->inherited_socket_, F_DUPFD_CLOEXEC, 0)
                         : ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
  if (opened >= 0) self->sockets_.insert(opened);
  return opened;
}

int Connection::close_socket(Connection* self, curl_socket_t socket) {
  self->sockets_.erase(socket);
  return ::close(socket);
}

CURLcode Connection::configure_tls(CURL* /*easy*/, void* context, Connection* self) {
  auto* tls = static_cast<SSL_CTX*>(context);
  X509_VERIFY_PARAM* check = SSL_CTX_get0_param(tls);
  const unsigned subject = self->trust_.needs_alt_name ? X509_CHECK_FLAG_NEVER_CHECK_SUBJECT : 0;
  X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | subject);
  std::string host = self->origin_.host;
  if (host.ends_with('.')) host.pop_back();
  const int has_host = self->origin_.is_numeric() ? X509_VERIFY_PARAM_set1_ip_asc(check, host.c_str())
                                                  : X509_VERIFY_PARAM_set1_host(check, host.c_str(), 0);
  // A verify store takes precedence over the context's ordinary store, which libcurl may still fill.
  const bool is_done = has_host == 1 && !host.empty() && self->trust_.authorities &&
                       SSL_CTX_set1_verify_cert_store(tls, self->trust_.authorities.get()) == 1;
  return is_done ? CURLE_OK : CURLE_SSL_CONNECT_ERROR;
}

// libcurl calls this when the connection is ready, just before it sends a request.
int Connection::start_request(Connection* self, char*, char*, int, int) {
  self->has_connected_ = self->has_started_request_ = true;
  self->note_progress();
  return CURL_PREREQFUNC_OK;
}

Fallible<> Connection::perform(const Timeouts& timeouts) {
  const Libcurl& curl = libcurl();
  // Removing the handle ends the transfer, so that libcurl makes no further call to the caller's callbacks.
  const auto fail = [&](Kind kind, std::string cause) {
    if (is_set_up_) curl.multi_remove_handle(multi_, easy_);
    return tl::unexpected(Fault{kind, std::move(cause)});
  };
  has_started_request_ = false;
  if (!curl.error.empty()) return fail(Kind::unreachable, curl.error);
  set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(std::clamp<Duration>(timeouts.connect, 1ms, 24h).count()));
  if (!is_set_up_)
    return fail(Kind::unreachable, "libcurl lacks an option; it must be 7.87 or later, on OpenSSL");
  // Adding the handle starts a transfer. It stays added afterwards, which a Stream needs.
  curl.multi_remove_handle(multi_, easy_);
  CURLMcode state = curl.multi_add_handle(multi_, easy_);
  for (int ready = 0, queued = 0; state == CURLM_OK;
       state = curl.multi_poll(multi_, nullptr, 0, poll_interval_ms, &ready)) {
    if (timeouts.is_cancelled()) return fail(Kind::cancelled, "");
    int count = 0;
    if (curl.multi_perform(multi_, &count) != CURLM_OK) break;
    if (const CURLMsg* done = curl.multi_info_read(multi_, &count))
      return done->data.result == CURLE_OK ? Fallible<>() : tl::unexpected(fault_of(done->data.result));
    // On a slow link the kernel is still sending an upload long after it took the last byte. That is no
    // stall.
    const int queued_before = std::exchange(queued, unacknowledged_bytes(socket()));
    if (ready > 0 || queued < queued_before) note_progress();
    if (has_started_request_ && since_progress_.elapsed() >= timeouts.stall)
      return fail(Kind::timed_out, text("nothing has moved for {}", format_duration(timeouts.stall)));
  }
  return fail(Kind::broken, "libcurl cannot run the transfer");
}

bool Connection::is_ready(short events, int timeout_ms) const {
  pollfd watched{.fd = socket(), .events = events};
  return watched.fd < 0 || ::poll(&watched, 1, timeout_ms) > 0;
}

Fault Connection::fault_of(CURLcode code) const {
  const std::string words = error_.front() != '\0' ? error_.data() : libcurl().easy_strerror(code);
  if (const auto refusal = get<long>(CURLINFO_HTTP_CONNECTCODE); refusal >= 300)
    return {Kind::unreachable, text("the proxy answered {}", refusal)};
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      return {Kind::unresolved, words};
    case CURLE_COULDNT_RESOLVE_PROXY:
      return {Kind::unreachable, words};
    case CURLE_COULDNT_CONNECT: {
      if (has_connected_) return {Kind::closed, "it closed the connection"};
      // libcurl's words omit the system's error, but they say whether it was the proxy that did not answer.
      const auto number = static_cast<int>(get<long>(CURLINFO_OS_ERRNO));
      return {Kind::unreachable, has_proxy_ || number == 0 ? words : std::generic_category().message(number)};
    }
    case CURLE_SSL_CONNECT_ERROR:
      return {Kind::tls_failed, "in the TLS handshake: " + words};
    case CURLE_PEER_FAILED_VERIFICATION:
      return certificate_fault(get<long>(CURLINFO_SSL_VERIFYRESULT));
    case CURLE_OPERATION_TIMEDOUT:
      return {Kind::timed_out, words};
    case CURLE_GOT_NOTHING:
      return {Kind::closed, "it closed the connection"};
    case CURLE_PARTIAL_FILE:
      return {Kind::closed, "its reply was cut short"};
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return {Kind::not_http, "its reply is not HTTP"};
    default:
      return {Kind::broken, words};
  }
}

}  // namespace rehome::http
