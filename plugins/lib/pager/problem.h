#pragma once

#include <optional>
#include <string>

#include "plugins/lib/pager/clock.h"
#include "rehome/plugin.h"

namespace rehome::pager {

// Thrown by any step of a start or a delivery that cannot go on. It becomes the call's answer.
struct Problem {
  rehome_outcome outcome = REHOME_WAIT;
  rehome_code code = REHOME_CODE_UNAVAILABLE;
  std::string reason;  // Anyone may see it, so it holds no URL and nobody else's words.
  std::string cause;   // What the system or the service said. It stays on this box.
  std::optional<Duration> retry_after;
};

// For what may pass by itself.
inline Problem unavailable(std::string reason, std::string cause = "") {
  return {REHOME_WAIT, REHOME_CODE_UNAVAILABLE, std::move(reason), std::move(cause)};
}

// For what somebody has to mend.
inline Problem invalid(std::string reason, std::string cause = "") {
  return {REHOME_FAIL, REHOME_CODE_INVALID, std::move(reason), std::move(cause)};
}

inline Problem forbidden(std::string reason, std::string cause = "") {
  return {REHOME_FAIL, REHOME_CODE_FORBIDDEN, std::move(reason), std::move(cause)};
}

// Reads the answer to a page that has been sent in full. Without one, the service may or may not have it.
template <class Read>
auto awaiting_answer(Read read) {
  try {
    return read();
  } catch (Problem& problem) {
    if (problem.code != REHOME_CODE_CANCELLED) problem.outcome = REHOME_UNKNOWN;
    throw;
  }
}

}  // namespace rehome::pager
