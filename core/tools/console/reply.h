// What the console and an agent's metrics answer with.
#pragma once

#include <map>

#include "core/protocol/refusal.h"

namespace rehome::console {

struct Reply {
  int status = 200;
  Value body;
  std::map<std::string, std::string> headers;
  std::string cause;         // For the log.
  std::string content_type;  // Of a body that is a string, and is sent as it is. Empty: the body is JSON.
};

inline Reply reply_of(const Refusal& refusal) {
  return {.status = http_status(refusal.code), .body = encode(refusal), .cause = refusal.cause};
}

// For a request that is wrong as HTTP.
inline Reply bad_request(int status, std::string sentence) {
  return {status, encode(Refusal(RefusalCode::invalid_request, std::move(sentence)))};
}

// It depends on nothing, so that it tells nobody anything.
inline Reply no_such_route() { return reply_of({RefusalCode::not_found, "there is no such route"}); }

}  // namespace rehome::console
