// TCP that never blocks for longer than its caller wants.
#pragma once

#include "plugins/stores/store-s3/location.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::s3 {

// A wait ends with the context's time, or when nothing has moved for `stall`.
struct Patience {
  const Context& context;
  Duration stall;
};

// How late a cancellation may be noticed.
constexpr Duration cancellation_lag = 40ms;

Failure out_of_reach(const Endpoint& endpoint, std::string cause);

// Tries each of the host's addresses. The socket does not block.
Result<Fd> connect_to(const Endpoint& endpoint, const Patience& patience);

// Waits for poll's `events`. False when the connection has stalled.
Result<bool> await_socket(const Fd& socket, short events, const Patience& patience);

// For as long as the context lasts.
Status pause_for(const Context& context, Duration duration);

}  // namespace rehome::s3
