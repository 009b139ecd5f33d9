// One libcurl connection. Only client.cpp and stream.cpp use this header.
//
// libcurl brings about 30 other libraries, and loading them would slow the start of every rehome command by
// several milliseconds. So nothing links it: it is loaded with dlopen on first use.
#pragma once

#include <curl/curl.h>

#include <array>
#include <set>

#include "sdk/cpp/http/network.h"
#include "sdk/cpp/http/url.h"

namespace rehome::http {

// The longest that any wait lasts before Timeouts::is_cancelled is called again.
constexpr int poll_interval_ms = 10;

// The libcurl functions in use, under their names without the prefix "curl_".
class Libcurl {
  void* find(const char* name);

  void* library_;

 public:
  Libcurl();

  std::string error;  // If this is not empty, loading failed and no function may be called.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here.
#define REHOME_CURL_FUNCTION(name) \
  decltype(&curl_##name) name = reinterpret_cast<decltype(&curl_##name)>(find("curl_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  REHOME_CURL_FUNCTION(global_init);
  REHOME_CURL_FUNCTION(easy_init);
  REHOME_CURL_FUNCTION(easy_cleanup);
  REHOME_CURL_FUNCTION(easy_setopt);
  REHOME_CURL_FUNCTION(easy_getinfo);
  REHOME_CURL_FUNCTION(easy_strerror);
  REHOME_CURL_FUNCTION(easy_send);
  REHOME_CURL_FUNCTION(easy_recv);
  REHOME_CURL_FUNCTION(multi_init);
  REHOME_CURL_FUNCTION(multi_cleanup);
  REHOME_CURL_FUNCTION(multi_add_handle);
  REHOME_CURL_FUNCTION(multi_remove_handle);
  REHOME_CURL_FUNCTION(multi_perform);
  REHOME_CURL_FUNCTION(multi_poll);
  REHOME_CURL_FUNCTION(multi_info_read);
#undef REHOME_CURL_FUNCTION
};

// Loads the library on the first call. It is never unloaded.
const Libcurl& libcurl();

// libcurl's handles for one connection to one origin. One thread at a time may use it.
//
// It connects during the first perform(), and never again. Left alone, libcurl would silently repeat a
// request on a new connection when a reused one fails, and the first request may have taken effect.
class Connection {
 public:
  Connection(Origin origin, Trust trust);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Sets a libcurl option. If that fails, so does perform().
  template <class Value>
  void set(CURLoption option, Value value) {
    is_set_up_ = is_set_up_ && libcurl().easy_setopt(easy_, option, value) == CURLE_OK;
  }
  // Reads a CURLINFO value. Requires a perform() that got as far as calling libcurl.
  template <class Value>
  Value get(CURLINFO info) const {
    Value value{};
    libcurl().easy_getinfo(easy_, info, &value);
    return value;
  }
  // Goes through the proxy in https_proxy or HTTPS_PROXY, as client.h describes.
  void use_proxy_from_environment();
  // Continues on the TCP connection of `plain`, which must exist until perform() returns.
  void take_over(const Connection& plain);

  // Runs one transfer to its end. After a fault the connection may only be destroyed.
  Fallible<> perform(const Timeouts& timeouts);
  // Restarts the stall timeout. For callbacks that may block for long.
  void note_progress() { since_progress_ = {}; }
  // Whether the last perform() got a connection, and so may have sent its request.
  bool has_started_request() const { return has_started_request_; }
  // Waits up to `timeout_ms` for poll's `events`. A closed connection is ready at once.
  bool is_ready(short events, int timeout_ms) const;
  // Translates the result of a libcurl call on handle().
  Fault fault_of(CURLcode code) const;
  CURL* handle() const { return easy_; }

 private:
  static curl_socket_t open_socket(Connection* self, curlsocktype purpose, curl_sockaddr* address);
  static int close_socket(Connection* self, curl_socket_t socket);
  static CURLcode configure_tls(CURL* easy, void* context, Connection* self);
  static int start_request(Connection* self, char*, char*, int, int);
  // Returns -1 unless the connection is open.
  int socket() const { return sockets_.empty() ? -1 : *sockets_.begin(); }

  Origin origin_;
  Trust trust_;
  CURL* easy_ = nullptr;
  CURLM* multi_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::set<int> sockets_;  // Several only while IPv4 and IPv6 are tried side by side.
  int inherited_socket_ = -1;
  bool is_set_up_ = false;
  bool has_proxy_ = false;
  bool has_connected_ = false;
  bool has_started_request_ = false;
  Stopwatch since_progress_;
};

}  // namespace rehome::http
