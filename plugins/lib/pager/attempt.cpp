#include "plugins/lib/pager/attempt.h"

namespace rehome::pager {

void Attempt::check() const {
  if (call_.time_left_ms() == 0 || timeout_.passed()) throw problem_of({http::Fault::Kind::cancelled});
}

http::Timeouts Attempt::timeouts() const {
  // libcurl shares the connect timeout among a host's addresses, so that an address that drops packets does
  // not hide one that works.
  return {.connect = std::min(Duration(call_.time_left_ms()), timeout_.left()),
          .is_cancelled = [this] { return call_.time_left_ms() == 0 || timeout_.passed(); }};
}

Problem Attempt::problem_of(const http::Fault& fault) const {
  using Kind = http::Fault::Kind;
  switch (fault.kind) {
    case Kind::cancelled:
    case Kind::timed_out:
      // libcurl's connect timeout can end a millisecond before the limit that it was taken from.
      if (call_.time_left_ms() == 0 || Duration(call_.time_left_ms()) < timeout_.left())
        return {REHOME_WAIT, REHOME_CODE_CANCELLED, "the call was cancelled, or its deadline passed"};
      return unavailable("the service did not answer within the `timeout`");
    case Kind::bad_ca_file:
      return unreadable_ca_file(fault);
    case Kind::unresolved:
      return unavailable("the service's name cannot be resolved", fault.cause);
    case Kind::unreachable:
      return unavailable("the service cannot be reached", fault.cause);
    case Kind::tls_failed:
      return unavailable("TLS with the service failed", fault.cause);
    case Kind::untrusted:
    case Kind::expired:
      return forbidden("the service's certificate is not trusted; a private CA goes in `ca_file`",
                       fault.cause);
    case Kind::wrong_host:
      return forbidden("the service's certificate is for another host", fault.cause);
    case Kind::closed:
      return unavailable("the service closed the connection without an answer");
    case Kind::not_http:
      return unavailable("the service's answer is not HTTP");
    case Kind::too_large:
      return unavailable("the service's answer is too long");
    case Kind::broken:
      break;
  }
  return unavailable("the connection to the service broke", fault.cause);
}

}  // namespace rehome::pager
