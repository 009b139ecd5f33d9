// archive.send and archive.digest. The state directory holds a file list for each round that can serve as a
// base. A digest's cache is a file list too.
#include "plugins/data/archive/consistent_read.h"
#include "plugins/data/archive/file_segment.h"
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/plugin_state.h"
#include "plugins/data/archive/scan.h"
#include "plugins/lib/transfer/segments.h"
#include "sdk/internal/os/system_info.h"

namespace rehome::archiving {
namespace {

template <class Request>
WalkScope scope_of(const Request& request) {
  return {request.dir, request.selection.exclude, {request.databases.begin(), request.databases.end()}};
}

StatCaches& stat_caches_of(const Call& call) { return call.state<PluginState>().stat_caches; }

Status publish(Call& call, FileListWriter& file_list, const Path& path, std::optional<StatCache> stat_cache) {
  TRY(file_list.publish());
  if (stat_cache && TRY(stat_cache->finish(file_list)))
    stat_caches_of(call).keep(path, std::move(*stat_cache));
  return {};
}

// A power loss can keep a write and lose its timestamp, so a file list's stamps are trusted only during the
// boot that took them. This file has a line with the boot id and the round for each of the last two lists. A
// list whose line lacks the word "acls" has no ACLs or capabilities, so every file must be read again then
// too.
Path boots_file(const SendRequest& request) { return request.state_dir / "boots"; }

Result<std::string> boot_line(const RoundId& round) { return text("{} {} acls\n", TRY(boot_id()), round); }

Result<bool> is_base_of_this_boot(const SendRequest& request) {
  if (!request.base || request.state_dir.empty()) return false;
  const std::string lines = TRY(read_if_present(boots_file(request))).value_or("");
  return lines.find(TRY(boot_line(*request.base))) != std::string::npos;
}

// Runs the scan, and stores its changes as segments.
Result<SentFiles> send_changes(Call& call, const SendRequest& request, ScanPlan plan) {
  const Key key = TRY(Key::load(call.box().key_file));
  const WalkScope scope = scope_of(request);
  TreeLimits limits(request.dir, request.selection);
  const DatabaseRecognizer recognizer(call.state<PluginState>().headerless, request.dir, request.selection,
                                      request.databases);
  DatabaseListCheck database_check(scope, recognizer);
  SegmentSender sender(call, key, request.store, request.prefix + "files-", ".tar", request.reserve);
  SegmentPacker packer(request.round.str(),
                       [&](std::string segment) { return sender.send(std::move(segment)); });
  plan.host = request.host;
  plan.scope = scope;
  plan.stopped = request.stopped;
  plan.settles_nothing = request.asleep;
  // In a live move a later round corrects a torn file, and reading twice would only delay the cut.
  plan.reads_twice = !request.stopped && !request.live;
  plan.surveyed_at = request.surveyed_at;
  if (request.live && !request.stopped) plan.budget = request.file_budget;
  plan.limits = &limits;
  plan.changes = &packer;
  plan.database_check = &database_check;
  const ScanResult scanned = TRY(scan(call, std::move(plan)));
  TRY(packer.finish());
  std::vector<Segment> segments = TRY(sender.finish());
  TRY(call.fault_point("archive.stored"));
  std::vector<Path> vanished;
  for (const Path& path : request.databases) {
    if (request.surveyed_at && !scanned.databases.contains(path)) vanished.push_back(path);
  }
  return SentFiles{.segments = std::move(segments),
                   .digest = scanned.digest,
                   .bytes = scanned.bytes,
                   .confirms_databases = request.last && database_check.confirms(),
                   .torn = scanned.torn,
                   .vanished = std::move(vanished),
                   .carries_acls = true,
                   .unsent_files = scanned.unsent};
}

Result<SentFiles> send_and_remember(Call& call, const SendRequest& request, FileListReader base) {
  const WalkScope scope = scope_of(request);
  const bool remembers = !request.state_dir.empty();
  const Path path = file_list_path(request.state_dir, request.round.str());
  FileListWriter file_list =
      TRY(remembers ? FileListWriter::create(path) : FileListWriter::create_nameless(call.box().data_dir));
  // No audit follows an offline move's last round, so it trusts no timestamp.
  const bool is_exact = request.stopped && !request.live;
  const bool trusts_base = TRY(is_base_of_this_boot(request));
  std::optional<Digest> metadata_hash;
  if (is_exact) metadata_hash = TRY(hash_metadata(call, scope));
  std::optional<StatCache> stat_cache;
  if (request.live && !request.stopped && !request.file_budget) stat_cache.emplace(scope);
  SentFiles sent = TRY(send_changes(call, request,
                                    {.base = std::move(base),
                                     .read_all = is_exact || !trusts_base,
                                     .file_list = &file_list,
                                     .stat_cache = stat_cache ? &*stat_cache : nullptr}));
  if (request.stopped) TRY(confirm_unchanged(call, scope, metadata_hash, file_list));
  if (remembers) TRY(publish(call, file_list, path, std::move(stat_cache)));
  if (remembers && !request.last) {
    const std::string base_line = trusts_base ? TRY(boot_line(*request.base)) : "";
    TRY(write_durably(boots_file(request), base_line + TRY(boot_line(request.round))));
  }
  TRY(call.fault_point("archive.remembered"));
  return sent;
}

// Returns nothing if the base round is no longer known.
Result<std::optional<SentFiles>> send_difference(Call& call, const SendRequest& request, const Path& base) {
  if (!request.base) return TRY(send_and_remember(call, request, FileListReader()));
  if (request.state_dir.empty() && request.learnt.empty()) return std::nullopt;
  if (request.last) {
    const Stopwatch walk;
    std::optional<UnchangedSubtrees> unchanged =
        TRY(UnchangedSubtrees::find(call, stat_caches_of(call), base, scope_of(request)));
    if (unchanged) {
      const Duration only_walk = walk.elapsed();
      FileListReader rest = TRY(unchanged->changed_entries());
      SentFiles sent = TRY(send_changes(call, request, {.base = std::move(rest), .unchanged = &*unchanged}));
      sent.only_walk = only_walk;
      return sent;
    }
  }
  stat_caches_of(call).forget(base);
  std::optional<FileListReader> file_list =
      TRY(FileListReader::open(request.learnt.empty() ? base : request.learnt));
  if (!file_list) return std::nullopt;
  return TRY(send_and_remember(call, request, std::move(*file_list)));
}

Result<TreeDigest> digest_changes_only(Call& call, const TreeDigestRequest& request,
                                       UnchangedSubtrees& unchanged) {
  FileListWriter cache = TRY(FileListWriter::create(request.cache, &unchanged.file_list()));
  FileListReader rest = TRY(unchanged.changed_entries());
  const ScanResult scanned = TRY(scan(call, {.host = request.host,
                                             .scope = scope_of(request),
                                             .base = std::move(rest),
                                             .file_list = &cache,
                                             .unchanged = &unchanged}));
  TRY(cache.publish());
  return TreeDigest{scanned.digest};
}

Result<TreeDigest> digest_without_cache(Call& call, const TreeDigestRequest& request) {
  ScanPlan plan{request.host, scope_of(request)};
  std::optional<UnchangedSubtrees> unchanged;
  if (request.base) {
    const Path base = file_list_path(request.state_dir, request.base->str());
    unchanged = TRY(UnchangedSubtrees::find(call, stat_caches_of(call), base, plan.scope));
  }
  if (unchanged) {
    plan.base = TRY(unchanged->changed_entries());
    plan.unchanged = &*unchanged;
  }
  return TreeDigest{TRY(scan(call, std::move(plan))).digest};
}

}  // namespace

Result<SentFiles> send(Call& call, const SendRequest& request) {
  if (request.base == request.round)
    return failure(Code::invalid, "round {} cannot be its own base", request.round);
  const Path base = request.base ? file_list_path(request.state_dir, request.base->str()) : Path();
  Result<std::optional<SentFiles>> tried = send_difference(call, request, base);
  // To the caller, Code::not_found means only that the base round is unknown.
  if (failed_with(tried, Code::not_found)) tried.error().code = Code::unavailable;
  std::optional<SentFiles> sent = TRY(std::move(tried));
  if (!sent) {
    return failure(Code::not_found, "the files of round {} are no longer known; send a first round",
                   request.base.value());
  }
  // Deleting a large list is too slow for the pause. All lists are deleted when the lane ends.
  if (!request.state_dir.empty() && !request.last)
    TRY(remove_file_lists_except(request.state_dir,
                                 {base, file_list_path(request.state_dir, request.round.str())}));
  return std::move(*sent);
}

Result<TreeDigest> digest(Call& call, const TreeDigestRequest& request) {
  if (request.cache.empty()) return digest_without_cache(call, request);
  ScanPlan plan{request.host, scope_of(request)};
  if (request.last) {
    std::optional<UnchangedSubtrees> unchanged =
        TRY(UnchangedSubtrees::find(call, stat_caches_of(call), request.cache, plan.scope));
    if (unchanged) return digest_changes_only(call, request, *unchanged);
  }
  stat_caches_of(call).forget(request.cache);
  plan.base = TRY(FileListReader::open(request.cache)).value_or(FileListReader());
  FileListWriter cache = TRY(FileListWriter::create(request.cache));
  StatCache stat_cache(plan.scope);
  plan.file_list = &cache;
  plan.stat_cache = &stat_cache;
  const ScanResult scanned = TRY(scan(call, std::move(plan)));
  TRY(publish(call, cache, request.cache, std::move(stat_cache)));
  return TreeDigest{scanned.digest};
}

}  // namespace rehome::archiving
