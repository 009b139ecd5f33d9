// What is published: builds and channels, in the control store.
#pragma once

#include "plugins/features/builds/choice.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/crypto/signing.h"
#include "sdk/internal/store/envelopes.h"

namespace rehome::builds {

struct Manifest {
  static constexpr int64_t format = 1;
  AppName app;
  Build build;
  int64_t size = 0;
  Digest sha256;
  std::string key;
  std::string signature;
  std::vector<Segment> segments;
  REHOME_FIELDS(app, build, size, sha256, key, signature, segments)

  std::string signed_text() const;
};

ObjectAddress manifest_address(const AppName& app, const VersionName& version);

class Catalogue {
 public:
  Catalogue(Context& context, const Key& key) : context_(context), key_(key) {}

  // Fails with Code::not_found for a version that is not published. Its signature is not checked.
  Result<Manifest> manifest(const AppName& app, const VersionName& version) const;
  Result<Channel> channel(const AppName& app, std::string_view name) const;

  // `reserve` is as in PutRequest.
  Result<PublishedBuild> publish(const PublishRequest& request, int64_t reserve) const;
  Status promote(const PromoteRequest& request) const;
  // By app, the oldest first. What cannot be read becomes a problem, and hides nothing else.
  Result<BuildList> list(const std::optional<AppName>& app) const;

 private:
  Result<Manifest> sign_again(const ObjectAddress& address, const Digest& sha256,
                              const SigningKey& signer) const;
  Status add_to_list(const std::string& object, BuildList& list) const;

  Context& context_;
  const Key& key_;
};

// Code::forbidden, unless `allowed`. `what` is the subject of "... has".
Status check_not_older(const Build& wanted, const std::optional<Build>& present, bool allowed,
                       std::string_view what);

// So an object that is copied to another key does not open.
inline std::string purpose_of(const ObjectAddress& address) { return "builds " + address.key; }

template <class T>
std::string encrypt_object(const Key& key, const ObjectAddress& address, const T& object) {
  return close_document(key, purpose_of(address), object);
}

template <class T>
Result<T> decrypt_object(const Key& key, const ObjectAddress& address, std::string_view envelope) {
  return open_document<T>(key, purpose_of(address), envelope, address.key);
}

template <class T>
Result<std::optional<T>> read_object(Context& context, const Key& key, const ObjectAddress& address) {
  return get_document<T>(context, key, purpose_of(address), address);
}

}  // namespace rehome::builds
