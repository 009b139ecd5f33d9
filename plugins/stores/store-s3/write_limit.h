// Cloudflare R2 takes one write a second to each key, and answers 429 to the others.
#pragma once

#include "sdk/cpp/base/time.h"

namespace rehome::s3 {

constexpr Duration key_write_interval = 1s;

// Every change of state rewrites `serial`, far more often than such a store allows. A process that has met
// the limit begins the mark of its writes with this. Whoever sees a serial with such a mark acts as if it
// kept changing until it can be written again, so a write of it that is refused meanwhile can be left out.
constexpr std::string_view limited_mark_prefix = "limited-";

}  // namespace rehome::s3
