#include "plugins/replica/send.h"

#include "plugins/replica/journal.h"
#include "plugins/replica/round_state.h"
#include "plugins/replica/runs.h"
#include "plugins/replica/scan.h"
#include "plugins/replica/tree.h"

namespace rehome::replica {
namespace {

Status pack_changes(const Path& path, const Chunk& chunk, const BaseRound& base, RunPacker& packer) {
  const size_t blocks = chunk.hashes.size() / Digest::size;
  const std::string before = TRY(base.hashes(path, chunk.offset, blocks));
  const auto changed = [&](size_t block) {
    const size_t at = block * Digest::size;
    return at >= before.size() || before.compare(at, Digest::size, chunk.hashes, at, Digest::size) != 0;
  };
  for (size_t block = 0; block < blocks; ++block) {
    const size_t start = block * block_size;
    while (block < blocks && changed(block)) ++block;
    const std::string_view run = std::string_view(chunk.bytes).substr(start, block * block_size - start);
    if (!run.empty()) TRY(packer.add({path.native(), chunk.offset + static_cast<int64_t>(start), run}));
  }
  return {};
}

int64_t position_after(const Database* before, const Digest& digest) {
  if (!before) return 1;
  return before->digest == digest ? before->position : before->position + 1;
}

// The stamps of a stopped app's databases, none of which has a hot journal.
Result<std::vector<Stamp>> settled_stamps(const SendRequest& request) {
  std::vector<Path> files;
  files.reserve(request.databases.size());
  for (const Path& path : request.databases) files.push_back(request.dir / path);
  std::vector<Stamp> stamps;
  for (const Path& path : request.databases) {
    const Place place = TRY(Place::find(request.dir, path));
    stamps.push_back(TRY(place.stamp()));
    if (TRY(has_hot_journal(place, files))) {
      return waiting(Code::conflict,
                     "{} has an unfinished transaction, which replica.checkpoint must roll back first", path);
    }
  }
  return stamps;
}

// With every stamp taken before the first read and checked after the last, all are as of one moment.
Status require_all_unchanged(const SendRequest& request, const std::vector<Stamp>& stamps) {
  for (size_t i = 0; i < stamps.size(); ++i) {
    const Place place = TRY(Place::find(request.dir, request.databases[i]));
    TRY(require_unchanged(place, stamps[i]));
  }
  return {};
}

Result<SentDatabases> send_changes(Context& context, const Key& key, const SendRequest& request,
                                   const BaseRound& base, NewRound& state) {
  Scanner scanner(context, request.host);
  SegmentSender sender(context, key, request.store, request.prefix + "db-", ".pages");
  RunPacker packer(sender);
  SentDatabases sent;
  for (const Path& path : request.databases) {
    const Place place = TRY(Place::find(request.dir, path));
    const std::optional<Image> image = TRY(Image::open(context, place));
    if (!image && request.stopped)
      return waiting(Code::conflict, "{} vanished after the app had stopped", path);
    if (!image) continue;
    const Digest digest = TRY(scanner.scan(*image, [&](const Chunk& chunk) {
      return state.add_hashes(chunk.hashes).and_then([&] { return pack_changes(path, chunk, base, packer); });
    }));
    sent.databases.push_back({path, position_after(base.find(path), digest), image->size(), digest});
  }
  sent.segments = TRY(packer.finish());
  return sent;
}

}  // namespace

Result<SentDatabases> send_round(Context& context, const Key& key, const SendRequest& request) {
  const BaseRound base = request.base ? TRY(BaseRound::load(request.state_dir, *request.base)) : BaseRound();
  std::vector<Stamp> stamps;
  if (request.stopped) stamps = TRY(settled_stamps(request));
  NewRound state = TRY(NewRound::begin(request.state_dir, request.round, request.base));
  SentDatabases sent = TRY(send_changes(context, key, request, base, state));
  TRY(require_all_unchanged(request, stamps));
  TRY(context.fault_point("replica.stored"));
  TRY(state.commit(sent.databases));
  return sent;
}

}  // namespace rehome::replica
