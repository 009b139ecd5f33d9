// The config of store-s3: which keys, certificate authorities and timeouts this box uses for each store.
#pragma once

#include "plugins/stores/store-s3/location.h"
#include "sdk/cpp/base/codec.h"

namespace rehome::s3 {

// Returns the JSON Schema of the config.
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
  std::string credential_endpoint;  // Replaces the default URL of `credential_source`.
  REHOME_FIELDS(access_key_id, secret_access_key, session_token, credential_process, profile,
                credentials_file, credential_source, credential_endpoint)

  bool names_profile() const { return !profile.empty() || !credentials_file.empty(); }
};

// The settings for one store.
struct Access {
  KeySource keys;
  Path ca_file;             // Empty means the system's authorities.
  Duration timeout = 10s;   // For connecting, and for a connection on which nothing moves.
  Duration retry_for = 3s;  // How long a call keeps retrying after its first failure.
};

class Settings {
 public:
  // Checks what the schema cannot, and fails with Code::invalid. It reads AWS_CA_BUNDLE.
  static Result<Settings> parse(const Value& config);
  // Returns the settings of the first matching entry under `stores`, or else the general ones.
  const Access& access_to(const Location& location) const;

 private:
  struct Entry {
    std::string bucket;
    std::optional<http::Origin> endpoint;
    Access access;
  };

  Access general_;
  std::vector<Entry> entries_;
};

// Returns an empty string for a variable that is not set.
std::string environment_variable(const char* name);

}  // namespace rehome::s3
