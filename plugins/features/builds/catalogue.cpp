#include "plugins/features/builds/catalogue.h"

#include <fcntl.h>

#include <algorithm>

#include "plugins/lib/transfer/segments.h"
#include "sdk/internal/store/keys.h"

namespace rehome::builds {
namespace {

constexpr const char* root = "builds/";

struct StoredChannel {
  static constexpr int64_t format = 1;
  Channel channel;
  REHOME_FIELDS(channel)
};

PublishedBuild describe(const Manifest& manifest) {
  return {manifest.app,  manifest.build.version, manifest.build.published_at,
          manifest.size, manifest.sha256,        manifest.key};
}

// Hashes the bytes that it sends, so that the manifest is correct even if the file changes meanwhile.
Status upload(Context& context, const Key& key, const File& file, int64_t reserve, Manifest& manifest) {
  SegmentSender sender(context, key, "",
                       text("programs/{}/{}/{}/part-", manifest.app, manifest.build.version, random_hex(8)),
                       "", reserve);
  Sha256 hash;
  for (size_t count = segment_target; count == segment_target;) {
    std::string piece(segment_target, '\0');
    count = TRY(file.read_at(manifest.size, piece));
    piece.resize(count);
    hash.update(piece);
    manifest.size += std::ssize(piece);
    if (count > 0) TRY(sender.send(std::move(piece)));
  }
  manifest.segments = TRY(sender.finish());
  manifest.sha256 = hash.finish();
  return {};
}

Result<File> open_program(const Path& path) {
  Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK);
  if (!file) return failure(Code::invalid, "the program cannot be read: {}", file.error());
  const struct stat found = TRY(file->status());
  if (S_ISREG(found.st_mode) && found.st_size > 0) return file;
  return failure(Code::invalid, "the program {} is empty, or is not a regular file", path);
}

}  // namespace

std::string Manifest::signed_text() const {
  return text("rehome build 1\n{}\n{}\n{}\n{}\n{}\n", app, build.version, build.published_at.unix_ms, size,
              sha256);
}

ObjectAddress manifest_address(const AppName& app, const VersionName& version) {
  return {"", text("{}{}/versions/{}.age", root, app, version)};
}

Status check_not_older(const Build& wanted, const std::optional<Build>& present, bool allowed,
                       std::string_view what) {
  if (allowed || !present || !wanted.is_older_than(*present)) return {};
  return failure(
      Code::forbidden,
      "{} has {}, which was published after {} and may have migrated its data; give --allow-older if "
      "the older build can open that",
      what, present->version, wanted.version);
}

Result<Manifest> Catalogue::manifest(const AppName& app, const VersionName& version) const {
  std::optional<Manifest> found = TRY(read_object<Manifest>(context_, key_, manifest_address(app, version)));
  if (found) return std::move(*found);
  return failure(Code::not_found, "build {} of app {} is not published; see `rehome build list`", version,
                 app);
}

Result<Channel> Catalogue::channel(const AppName& app, std::string_view name) const {
  return TRY(read_object<StoredChannel>(context_, key_, keys::channel(app, name)))
      .value_or(StoredChannel())
      .channel;
}

Result<PublishedBuild> Catalogue::publish(const PublishRequest& request, int64_t reserve) const {
  Result<SigningKey> signer = SigningKey::load(request.signing_key);
  if (!signer) return failure(Code::invalid, "the signing key cannot be used: {}", signer.error());
  const File file = TRY(open_program(request.file));
  Manifest made{request.app, {request.version, context_.now()}};
  // Make the new build later than all others, so that their order does not depend on two publishers' clocks.
  for (const PublishedBuild& earlier : TRY(list(request.app)).builds)
    made.build.published_at = std::max(made.build.published_at, earlier.published_at + 1ms);
  TRY(upload(context_, key_, file, reserve, made));
  made.key = signer->public_key();
  made.signature = signer->sign(made.signed_text());

  const ObjectAddress address = manifest_address(request.app, request.version);
  const std::string envelope = encrypt_object(key_, address, made);
  const std::string stored = TRY(publish_once(context_, address, envelope));
  if (stored == envelope) return describe(made);
  for (const Segment& segment : made.segments) TRY(context_.call(hooks::store_remove, {"", segment.key}));
  return describe(TRY(sign_again(address, made.sha256, *signer)));
}

// Replaces only the signature. The build keeps its identity, so that the signing key can be changed while
// instances run it.
Result<Manifest> Catalogue::sign_again(const ObjectAddress& address, const Digest& sha256,
                                       const SigningKey& signer) const {
  Manifest stored;
  const auto sign = [&](const std::optional<std::string>& envelope) -> Result<std::optional<std::string>> {
    stored = TRY(decrypt_object<Manifest>(key_, address, envelope.value_or("")));
    if (stored.sha256 != sha256) {
      return failure(Code::conflict,
                     "build {} of app {} is published already, with other bytes; choose another version",
                     stored.build.version, stored.app);
    }
    if (std::exchange(stored.key, signer.public_key()) == signer.public_key()) return std::nullopt;
    stored.signature = signer.sign(stored.signed_text());
    return encrypt_object(key_, address, stored);
  };
  TRY(swap_bytes(context_, address, sign));
  return stored;
}

Status Catalogue::promote(const PromoteRequest& request) const {
  const Build build = TRY(manifest(request.app, request.version)).build;
  const ObjectAddress address = keys::channel(request.app, request.channel.str());
  const auto point = [&](const std::optional<std::string>& envelope) -> Result<std::optional<std::string>> {
    const Channel present =
        envelope ? TRY(decrypt_object<StoredChannel>(key_, address, *envelope)).channel : Channel();
    if (present.build == build) return std::nullopt;
    TRY(check_not_older(build, present.build, request.allow_older, text("channel {}", request.channel)));
    const bool goes_back = present.build && build.is_older_than(*present.build);
    return encrypt_object(key_, address,
                          StoredChannel{{build, context_.now(), goes_back ? present.build : std::nullopt}});
  };
  return swap_bytes(context_, address, point);
}

Result<BuildList> Catalogue::list(const std::optional<AppName>& app) const {
  Listing listing = TRY(context_.call(hooks::store_list, {"", app ? text("{}{}/", root, *app) : root}));
  // In reverse order, an app's versions come before the channels that name them.
  std::ranges::reverse(listing.objects);
  BuildList list;
  for (const ListedObject& object : listing.objects) {
    const Status added = add_to_list(object.key, list);
    if (!added && added.error().outcome != Outcome::fail) return Failure(added.error());
    if (!added) list.problems.push_back(added.error().reason);
  }
  std::ranges::sort(list.builds, {},
                    [](const PublishedBuild& each) { return std::pair(each.app, each.published_at); });
  return list;
}

Status Catalogue::add_to_list(const std::string& object, BuildList& list) const {
  const std::vector<std::string_view> parts = split(object, '/');
  if (parts.size() != 4) return {};
  const AppName app = TRY(AppName::parse(parts[1]));
  const std::string name = Path(object).stem();
  if (parts[2] == "versions") {
    list.builds.push_back(describe(TRY(manifest(app, TRY(VersionName::parse(name))))));
    return {};
  }
  const std::optional<Build> promoted = TRY(channel(app, name)).build;
  for (PublishedBuild& each : list.builds) {
    if (promoted && each.app == app && each.version == promoted->version)
      each.channels.insert(each.channels.begin(), TRY(ChannelName::parse(name)));
  }
  return {};
}

}  // namespace rehome::builds
