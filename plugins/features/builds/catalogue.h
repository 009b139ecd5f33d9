// The published builds and channels in the control store, and the encryption of all of this plugin's stored
// documents. The `rehome build` commands write the catalogue, and the installer reads it.
#pragma once

#include "plugins/features/builds/choice.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/crypto/signing.h"
#include "sdk/internal/store/objects.h"

namespace rehome::builds {

// Describes one published build. The program itself is stored in `segments`.
struct Manifest {
  static constexpr int64_t format = 1;
  AppName app;
  Build build;
  int64_t size = 0;
  Digest sha256;
  std::string key;  // The signer's public key.
  std::string signature;
  std::vector<Segment> segments;
  REHOME_FIELDS(app, build, size, sha256, key, signature, segments)

  // Returns the text that `signature` covers.
  std::string signed_text() const;
};

ObjectAddress manifest_address(const AppName& app, const VersionName& version);

// Lives for one hook call, and borrows its arguments. It caches nothing.
class Catalogue {
 public:
  Catalogue(Context& context, const Key& key) : context_(context), key_(key) {}

  // Fails with Code::not_found if the version is not published. It does not verify the signature.
  Result<Manifest> manifest(const AppName& app, const VersionName& version) const;
  // Returns a Channel with no build if nothing has been promoted to it.
  Result<Channel> channel(const AppName& app, std::string_view name) const;

  // Uploads and signs a program. If the version exists with the same bytes, it is signed again with the given
  // key; with other bytes, this fails with Code::conflict. `reserve` is as in PutRequest.
  Result<PublishedBuild> publish(const PublishRequest& request, int64_t reserve) const;
  // Points a channel at a published build, by compare-and-swap. Fails as `check_not_older` does.
  Status promote(const PromoteRequest& request) const;
  // Lists the builds by app, oldest first. An object that cannot be used is reported under `problems`, and
  // the rest are still listed.
  Result<BuildList> list(const std::optional<AppName>& app) const;

 private:
  Result<Manifest> sign_again(const ObjectAddress& address, const Digest& sha256,
                              const SigningKey& signer) const;
  Status add_to_list(const std::string& object, BuildList& list) const;

  Context& context_;
  const Key& key_;
};

// Fails with Code::forbidden if `wanted` is older than `present`, unless `allowed`. `what` names the channel
// or instance that has `present`, for the message.
Status check_not_older(const Build& wanted, const std::optional<Build>& present, bool allowed,
                       std::string_view what);

// A document's envelope is bound to its key in the store, so a copy under another key cannot be decrypted.
inline std::string purpose_of(const ObjectAddress& address) { return "builds " + address.key; }

template <class T>
std::string encrypt_object(const Key& key, const ObjectAddress& address, const T& object) {
  return close_document(key, purpose_of(address), object);
}

template <class T>
Result<T> decrypt_object(const Key& key, const ObjectAddress& address, std::string_view envelope) {
  return open_document<T>(key, purpose_of(address), envelope, address.key);
}

// Reads and decrypts a document. Returns nothing if it is absent.
template <class T>
Result<std::optional<T>> read_object(Context& context, const Key& key, const ObjectAddress& address) {
  return get_document<T>(context, key, purpose_of(address), address);
}

}  // namespace rehome::builds
