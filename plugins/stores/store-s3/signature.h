// AWS Signature Version 4.
#pragma once

#include "plugins/stores/store-s3/credentials.h"
#include "plugins/stores/store-s3/message.h"

namespace rehome::s3 {

struct SignedRequest {
  std::string target;  // The path and the query.
  Headers headers;
};

// The signature covers the body and every header, so nothing on the way can drop a condition.
SignedRequest sign(const Request& request, const Location& location, const Credentials& keys, Time now);

}  // namespace rehome::s3
