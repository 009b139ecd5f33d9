// The plugin's config: how this box gets into each store.
#pragma once

#include "plugins/stores/store-s3/location.h"
#include "sdk/cpp/base/codec.h"

namespace rehome::s3 {

const char* config_schema();

// An endpoint that gives out the keys of a role: EC2's metadata service, or that of ECS and EKS.
REHOME_ENUM(RoleSource, instance, container)

// Where keys come from. With nothing set, that is the environment, and then the default profile.
struct KeySource {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  std::vector<std::string> credential_process;
  std::string profile;
  Path credentials_file;
  std::optional<RoleSource> credential_source;
  std::string credential_endpoint;  // In place of the source's usual URL.
  REHOME_FIELDS(access_key_id, secret_access_key, session_token, credential_process, profile,
                credentials_file, credential_source, credential_endpoint)

  bool names_profile() const { return !profile.empty() || !credentials_file.empty(); }
};

struct Access {
  KeySource keys;
  Path ca_file;             // Empty: the system's authorities.
  Duration timeout = 10s;   // For a connection on which nothing moves.
  Duration retry_for = 3s;  // From a call's first failure.
};

class Settings {
 public:
  static Result<Settings> parse(const Value& config);
  // That of the first entry under `stores` that matches, or else the general one.
  const Access& access_to(const Location& location) const;

 private:
  struct Entry {
    std::string bucket;
    std::optional<Endpoint> endpoint;
    Access access;
  };

  Access general_;
  std::vector<Entry> entries_;
};

// Empty when it is not set.
std::string environment_variable(const char* name);

}  // namespace rehome::s3
