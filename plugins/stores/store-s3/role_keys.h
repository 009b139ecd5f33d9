// Fetches the temporary keys of a machine's role, from the EC2 metadata service or a container's credential
// endpoint. credentials.cpp uses it. These requests never go through a proxy.
#pragma once

#include "plugins/stores/store-s3/settings.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::s3 {

// Parses the URL of such an endpoint. Keys and tokens travel in its requests, so http:// is accepted only for
// the loopback and AWS's link-local addresses. The error never quotes the URL.
Result<http::Url> parse_role_url(std::string_view url);

// Returns the endpoint's JSON, with AccessKeyId, SecretAccessKey, Token and Expiration. Requires
// `source.credential_source`. The error quotes none of the answer, and has Outcome::wait if a retry may help.
Result<Value> fetch_role_keys(const Context& context, const KeySource& source);

// Returns the endpoint's name in messages.
std::string name_of_endpoint(RoleSource source);

}  // namespace rehome::s3
