// The URL at which an app keeps itself awake. It has the app's host, and a token that only that app is given.
#pragma once

#include "plugins/routers/edge/config.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::edge {

constexpr std::string_view awake_path = "/.rehome/awake/";

// Returns the value for Settings::lease_secret.
std::string derive_lease_secret(const Key& key, const BoxName& box);
// Returns the host's URL, or an empty string if the edge has no `listen`.
std::string awake_url_of(const Config& config, const std::string& secret, const HostName& host);

struct LeaseRequest {
  HostName host;
  Duration length{};  // Zero ends the lease.
};
// Reads a request's target, which begins with `awake_path`. Fails with Code::forbidden if the token is not
// the host's, and with Code::invalid if the length is missing or out of range. The reason is a sentence.
Result<LeaseRequest> parse_lease_request(std::string_view target, const std::string& secret);

}  // namespace rehome::edge
