// replica.send. send_round(), at the end, has the steps of a round, and RoundSender::send_database() those
// for one database.
#include <algorithm>

#include "plugins/data/replica/connection.h"
#include "plugins/data/replica/database_reader.h"
#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/hash_tree.h"
#include "plugins/data/replica/image_scanner.h"
#include "plugins/data/replica/journal.h"
#include "plugins/data/replica/page_segment.h"
#include "plugins/data/replica/round_state.h"
#include "plugins/lib/files/worker_threads.h"

namespace rehome::replica {
namespace {

// Sends the blocks in which one database's image differs from the base round's, and builds the new hash tree.
class ImageDiffer {
 public:
  ImageDiffer(Path path, const HashTree& base, int64_t image_size, HashFile& hashes, RunPacker& packer)
      : path_(std::move(path)), base_(base), editor_(base, image_size, hashes), packer_(packer) {}

  // Sends the chunk's blocks that differ. Chunks must come in order, and cover every block that may differ.
  Status compare(const Chunk& chunk);
  Result<HashTree> finish() { return editor_.finish(); }

 private:
  Path path_;
  const HashTree& base_;
  TreeEditor editor_;
  RunPacker& packer_;
};

Status ImageDiffer::compare(const Chunk& chunk) {
  const std::string_view hashes = chunk.hashes;
  const size_t blocks = hashes.size() / Digest::size;
  const std::string before = TRY(base_.leaves(block_at(chunk.offset), static_cast<int64_t>(blocks)));
  const auto changed = [&](size_t block) {
    const size_t at = block * Digest::size;
    return at >= before.size() || before.compare(at, Digest::size, hashes, at, Digest::size) != 0;
  };
  for (size_t block = 0; block < blocks; ++block) {
    const size_t first = block;
    while (block < blocks && changed(block)) ++block;
    const size_t count = block - first;
    if (count == 0) continue;
    const int64_t offset = chunk.offset + static_cast<int64_t>(first * block_size);
    TRY(editor_.set(block_at(offset), hashes.substr(first * Digest::size, count * Digest::size)));
    TRY(packer_.add({path_.native(), offset,
                     std::string_view(chunk.bytes).substr(first * block_size, count * block_size)}));
  }
  return {};
}

std::vector<Path> files_of(const SendRequest& request) {
  std::vector<Path> files;
  files.reserve(request.databases.size());
  for (const Path& path : request.databases) files.push_back(request.dir / path);
  return files;
}

int64_t position_after(const Database* before, const Digest& digest) {
  if (!before) return 1;
  return before->digest == digest ? before->position : before->position + 1;
}

// Returns the stamps of a stopped app's databases. Waits if one of them has a hot journal.
Result<std::vector<DatabaseStamp>> settled_stamps(const SendRequest& request) {
  const std::vector<Path> files = files_of(request);
  std::vector<DatabaseStamp> stamps;
  for (const Path& path : request.databases) {
    const DatabaseLocation location = TRY(DatabaseLocation::find(request.dir, path));
    stamps.push_back(TRY(location.stamp()));
    if (TRY(has_hot_journal(location, files))) {
      return waiting(Code::conflict,
                     "{} has an unfinished transaction, which replica.checkpoint must roll back first", path);
    }
  }
  return stamps;
}

// Every stamp is taken before the first read and checked after the last, which proves that all databases are
// as of the same moment.
Status require_all_unchanged(const SendRequest& request, const std::vector<DatabaseStamp>& stamps) {
  for (size_t i = 0; i < stamps.size(); ++i) {
    const DatabaseLocation location = TRY(DatabaseLocation::find(request.dir, request.databases[i]));
    TRY(require_unchanged(location, stamps[i]));
  }
  return {};
}

Result<RoundState> load_base(const SendRequest& request) {
  if (!request.base) return RoundState();
  if (request.round == request.base) {
    return failure(Code::invalid, "round {} cannot be its own base", request.round);
  }
  std::optional<RoundState> state;
  if (!request.learnt.empty()) state = TRY(load_state(applied_state_file(request.learnt)));
  if (state && state->round == request.base) {
    for (auto& [path, known] : state->databases) known.tree.borrowed = true;
    return std::move(*state);
  }
  state = request.state_dir.empty() ? std::nullopt : TRY(load_sent_state(request.state_dir, *request.base));
  if (state) return std::move(*state);
  return failure(Code::not_found, "this box no longer knows the pages of round {}; a full round is needed",
                 *request.base);
}

class RoundSender {
 public:
  RoundSender(Context& context, const Key& key, const SendRequest& request, ChangeTracker* tracker,
              RoundState base, int64_t scratch_reserve)
      : context_(context),
        request_(request),
        tracker_(tracker),
        scratch_{request.state_dir, DiskReserve(request.state_dir, scratch_reserve), files_of(request),
                 request.app_processes},
        base_(std::move(base)),
        hashes_(request.state_dir),
        scanner_(context, request.host),
        sender_(context, key, request.store, request.prefix + "db-", ".pages", request.reserve) {}

  // Deletes the state of every round but the base, including an earlier attempt at this one.
  Status begin() const {
    if (request_.state_dir.empty()) return {};
    TRY(make_directories(request_.state_dir));
    const Path base_file = request_.base ? sent_state_file(request_.state_dir, *request_.base) : Path();
    return remove_other_states(request_.state_dir, base_file, base_);
  }

  Result<SentDatabases> send() {
    SentDatabases sent;
    for (const Path& path : request_.databases) {
      std::optional<KnownDatabase> known = TRY(send_database(path));
      if (!known) continue;
      sent.databases.push_back(known->database);
      state_.databases[path] = std::move(*known);
    }
    sent.segments = TRY(packer_.finish());
    sent.paused = scratch_.paused;
    return sent;
  }

  Status commit() const {
    if (request_.state_dir.empty() || request_.last) return {};
    return save_state(sent_state_file(request_.state_dir, request_.round), state_, hashes_);
  }

 private:
  Result<bool> open(DatabaseReader& reader, const Path& path) {
    if (request_.stopped) return reader.open_stopped();
    const bool is_locked = std::ranges::count(request_.locked, path) > 0 && !request_.state_dir.empty();
    return is_locked ? reader.open_scratch_copy(scratch_) : reader.open_running(scratch_.databases);
  }

  Result<std::optional<KnownDatabase>> send_database(const Path& path) {
    const DatabaseLocation location = TRY(DatabaseLocation::find(request_.dir, path));
    const KnownDatabase* known = base_.find(path);
    const Database* before = known ? &known->database : nullptr;
    DatabaseReader reader(context_, tracker_, location, path, before);
    if (!TRY(open(reader, path))) {
      if (request_.stopped) return waiting(Code::conflict, "{} vanished after the app had stopped", path);
      return std::nullopt;
    }
    const HashTree none;
    ImageDiffer differ(path, known ? known->tree : none, reader.image().size(), hashes_, packer_);
    TRY(in_background_if(!request_.locked.empty(), [&] {
      return reader.read(scanner_, [&](const Chunk& chunk) { return differ.compare(chunk); });
    }));
    HashTree tree = TRY(differ.finish());
    const Digest digest = TRY(tree.digest());
    Database database{path, position_after(before, digest), tree.image_size, digest};
    database.whole = request_.stopped || TRY(reader.finish_running(digest));
    if (request_.stopped) database.schema = schema_digest(reader.image());
    return KnownDatabase{database, std::move(tree)};
  }

  Context& context_;
  const SendRequest& request_;
  ChangeTracker* tracker_;
  ScratchSpace scratch_;
  RoundState base_;
  RoundState state_{request_.round};
  HashFile hashes_;
  ImageScanner scanner_;
  SegmentSender sender_;
  RunPacker packer_{sender_};
};

// Returns null if the round has to compare every block.
std::shared_ptr<ChangeTracker> tracker_for(const Context& context, const SendRequest& request,
                                           Followers& followers) {
  if (!request.live) return nullptr;
  if (request.stopped || request.asleep || request.databases.empty())
    return followers.find(request.host, request.dir);
  Result<std::shared_ptr<ChangeTracker>> tracker = followers.find_or_start(request.host, request.dir);
  if (tracker) return *tracker;
  context.log(Level::warning,
              text("the databases in {} are compared in full: {}", request.dir, tracker.error().str()));
  return nullptr;
}

}  // namespace

Result<SentDatabases> send_round(Context& context, const Key& key, const SendRequest& request,
                                 Followers& followers, int64_t scratch_reserve) {
  RoundState base = TRY(load_base(request));
  const std::shared_ptr<ChangeTracker> tracker = tracker_for(context, request, followers);
  const auto round_lock = tracker ? tracker->lock_for_round() : std::unique_lock<std::mutex>();
  RoundSender round(context, key, request, tracker.get(), std::move(base), scratch_reserve);
  std::vector<DatabaseStamp> stamps;
  if (request.stopped) stamps = TRY(settled_stamps(request));
  if (tracker && !request.stopped) tracker->follow(context, request.databases);
  TRY(round.begin());
  // A round that may pause the app lowers its priority only for the reading.
  SentDatabases sent =
      TRY(in_background_if(!request.stopped && request.locked.empty(), [&] { return round.send(); }));
  TRY(require_all_unchanged(request, stamps));
  TRY(context.fault_point("replica.stored"));
  TRY(round.commit());
  // Keep the follower after an error, so that the next attempt is as fast. A last round keeps it too, since
  // another part of that round may still fail.
  if (request.stopped && !request.last) followers.end(request.host);
  return sent;
}

}  // namespace rehome::replica
