// The temporary keys of a machine's role, from the EC2 metadata service or a container's credential endpoint.
#pragma once

#include "plugins/stores/store-s3/settings.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::s3 {

struct RoleUrl {
  Endpoint endpoint;
  std::string path;  // With its query. It begins with '/'.

  // Keys and tokens travel in these requests, so http:// is only for the loopback and AWS's link-local
  // addresses. An error never quotes the URL.
  static Result<RoleUrl> parse(std::string_view url);
};

// Where the keys of `source.credential_source` are asked for. It reads the environment, and makes no request.
Result<RoleUrl> role_url_of(const KeySource& source);

// The endpoint's JSON, with AccessKeyId, SecretAccessKey, Token and Expiration. An error quotes none of it.
Result<Value> fetch_role_keys(const Context& context, const KeySource& source);

// For messages.
std::string name_of_endpoint(RoleSource source);

}  // namespace rehome::s3
