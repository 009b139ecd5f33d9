// The time limit of one attempt to deliver a page, and the exception that ends a failed attempt. Every pager
// uses both.
#pragma once

#include <optional>
#include <string>

#include "rehome/plugin.hpp"
#include "sdk/cpp/http/network.h"

namespace rehome::pager {

// Thrown when a pager cannot start or cannot deliver a page. pager.h turns it into the call's answer.
struct Problem {
  rehome_outcome outcome = REHOME_WAIT;
  rehome_code code = REHOME_CODE_UNAVAILABLE;
  std::string reason;  // Anyone may see it, so it must hold no URL and nothing that the service said.
  std::string cause;   // What the system or the service said. It stays on this box.
  std::optional<Duration> retry_after;
};

// For trouble that may pass by itself.
inline Problem unavailable(std::string reason, std::string cause = "") {
  return {REHOME_WAIT, REHOME_CODE_UNAVAILABLE, std::move(reason), std::move(cause)};
}

// For a config or a request that somebody has to correct.
inline Problem invalid(std::string reason, std::string cause = "") {
  return {REHOME_FAIL, REHOME_CODE_INVALID, std::move(reason), std::move(cause)};
}

// For a refused login, or a connection that is less secure than the config demands.
inline Problem forbidden(std::string reason, std::string cause = "") {
  return {REHOME_FAIL, REHOME_CODE_FORBIDDEN, std::move(reason), std::move(cause)};
}

inline Problem unreadable_ca_file(const http::Fault& fault) {
  return invalid("`ca_file` cannot be read as PEM certificates", fault.cause);
}

// Adjusts a problem that arose after the page was sent, when the service may or may not have it.
inline Problem after_sending(Problem problem) {
  if (problem.code != REHOME_CODE_CANCELLED) problem.outcome = REHOME_UNKNOWN;
  return problem;
}

// One attempt. It ends at the pager's `timeout`, the call's deadline or the call's cancellation, whichever
// comes first.
class Attempt {
 public:
  Attempt(const sdk::Call& call, Duration timeout) : call_(call), timeout_(timeout) {}

  // Throws a Problem if the attempt has ended.
  void check() const;
  // Returns timeouts that end a network operation when the attempt ends. They borrow this object.
  http::Timeouts timeouts() const;
  Problem problem_of(const http::Fault& fault) const;
  // Returns the value of a network operation, or throws its fault as a Problem.
  template <class T>
  T require(http::Fallible<T> result) const {
    if (!result) throw problem_of(result.error());
    return take_value(std::move(result));
  }

 private:
  const sdk::Call& call_;
  Deadline timeout_;
};

}  // namespace rehome::pager
