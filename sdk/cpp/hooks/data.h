// The replica moves databases, and the archive everything else in an instance's directory.
//
// Neither ever changes the directory that it sends from, except in replica.checkpoint. Every call can be
// repeated after a crash at any point. Stored input that is missing, altered or undecryptable fails with
// Code::corrupt; trouble with a disk or the store waits.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/lane.h"

namespace rehome {

struct TreeRequest {
  Path dir;
  Selection selection;
  // Paths that an earlier round had as databases. An encrypted one that is closed shows no other sign of it.
  std::vector<Path> known_databases;
  REHOME_FIELDS(dir, selection, known_databases)
};

// Something that stays behind, or could not be checked.
struct Note {
  Path path;
  std::string reason;
  REHOME_FIELDS(path, reason)
};

struct Survey {
  std::vector<Path> databases;  // Relative, and sorted by their bytes.
  int64_t entries = 0;
  int64_t bytes = 0;        // Of databases and files, without holes: what a first round reports as progress.
  std::vector<Note> notes;  // The first 100.
  // For archive.check_permissions, in the archive's own format: an example of each owner and kind of
  // attribute.
  std::vector<std::string> permissions;
  REHOME_FIELDS(databases, entries, bytes, notes, permissions)
};

struct SendRequest {
  HostName host;
  Path dir;
  Selection selection;
  std::vector<Path> databases;  // From the survey.
  std::string store;
  std::string prefix;  // The segments' keys begin with this.
  RoundId round;
  // The round to send the difference from. Code::not_found when `state_dir` no longer knows it.
  std::optional<RoundId> base;
  Path state_dir;  // The provider's own. After the call it knows `base` and `round`.
  // False while the app runs: the round may then be torn, and a later one mends it. True when nothing
  // writes: the round is exact as of one moment, or else the call waits.
  bool stopped = false;
  // A live move's round, which should cost what changed, since an audit will follow. The replica goes on
  // following the WAL databases until a stopped round or replica.unfollow.
  bool live = false;
  // For a round that goes back: what this box learnt of `base` when it received that, and which serves in
  // place of `state_dir`'s memory. It is ApplyRequest::memory for the replica, and for the archive
  // TreeDigestRequest::cache of a tree with that round's digest. It is only read.
  Path learnt;
  // The stopped round of a live move, which is in its pause. No round will build on it, so it need not be
  // remembered, and `databases` are those of `base` and not of a new survey.
  bool last = false;
  // Of a running app: the databases to read from a scratch copy that is as of one commit. For one with a
  // rollback journal, `app_processes` and their descendants are paused while that copy is completed.
  std::vector<Path> locked;
  std::vector<ProcessId> app_processes;
  int64_t reserve = 0;  // The bytes that the segments must leave free in a directory store.
  // Of a standby round: when its survey began. A database that was created later is left out of the round.
  std::optional<Time> surveyed_at;
  REHOME_FIELDS(host, dir, selection, databases, store, prefix, round, base, state_dir, stopped, live, learnt,
                last, locked, app_processes, reserve, surveyed_at)
};

struct SentDatabases {
  std::vector<Segment> segments;
  std::vector<Database> databases;
  Duration paused = 0ms;  // How long the app was paused for `locked`.
  REHOME_FIELDS(segments, databases, paused)
};

struct SentFiles {
  std::vector<Segment> segments;
  Digest digest;
  // Of all files as this round read them, without holes or databases. `Round::bytes` must be no less, since
  // archive.apply writes no more than that; a survey's figure may be, as files grow after it.
  int64_t bytes = 0;
  // Of a last round: a survey would have found just the request's `databases`. False when that is not known.
  bool confirms_databases = false;
  // Of a last round that looked at each path only once, before it stored anything: how long that took.
  std::optional<Duration> only_walk;
  std::vector<Path> torn;  // As Round::torn_files.
  // With `surveyed_at`: those of the request's `databases` that were gone, and have no place in the tree.
  std::vector<Path> vanished;
  bool carries_acls = false;  // As in Round.
  REHOME_FIELDS(segments, digest, bytes, confirms_databases, only_walk, torn, vanished, carries_acls)
};

// Rounds are applied in the order of their chain. One that was cut short is applied again.
struct ApplyRequest {
  HostName host;
  std::string store;
  Round round;   // Authenticated by the caller.
  Path staging;  // The provider's own, and empty before the first round.
  // The replica's own directory, which outlives `staging`, for the hashes of what it has applied. Optional.
  Path memory;
  // When not empty: a stopped directory that holds what `round` describes, under `selection`. The staging is
  // then begun as a copy of that, in place of this round and all before it, and no segment is read.
  Path seed;
  std::optional<Selection> selection;
  // The round is applied in a pause, and should cost what it changes.
  bool last = false;
  int64_t reserve = 0;  // The call waits rather than leave fewer bytes free on the disk of `staging`.
  REHOME_FIELDS(host, store, round, staging, memory, seed, selection, last, reserve)
};

// Applies a rollback's return to the source's own, stopped directory. Nothing there is overwritten or removed
// before it is durable in `replaced`, and what the round does not change is not touched.
struct PatchRequest {
  HostName host;
  std::string store;
  Round round;  // Authenticated by the caller. With no base of its own, it replaces all that moves.
  Round base;   // What `dir` held before the first try.
  Path dir;
  Selection selection;
  Path replaced;     // A parked folder on the file system of `dir`. docs/formats-files.md has its layout.
  std::string user;  // The app's, as in AssembleRequest.
  // A directory that the round removes stays if it holds excluded paths, with only those in it.
  bool keeps_excluded = false;
  REHOME_FIELDS(host, store, round, base, dir, selection, replaced, user, keeps_excluded)
};

struct PatchedFiles {
  std::vector<Path> kept;  // The directories that `keeps_excluded` has kept. The round's digest lacks them.
  REHOME_FIELDS(kept)
};

struct DatabaseFile {
  Path path;  // Relative to the instance's directory; errors give this name.
  Path file;  // Where it is now.
  REHOME_FIELDS(path, file)
};

struct DatabaseFiles {
  std::vector<DatabaseFile> databases;
  // From replica.apply with a `memory`: the digest of each file as it now is, by hashing what was written.
  std::vector<Digest> digests;
  REHOME_FIELDS(databases, digests)
};

struct FollowedHost {
  HostName host;
  REHOME_FIELDS(host)
};

struct Readers {
  std::vector<ProcessId> readers;
  REHOME_FIELDS(readers)
};

struct DatabaseDigestRequest {
  HostName host;
  std::vector<DatabaseFile> databases;
  REHOME_FIELDS(host, databases)
};

struct Digests {
  std::vector<Digest> digests;  // In the order of the request.
  REHOME_FIELDS(digests)
};

struct VerifyRequest {
  std::vector<DatabaseFile> databases;
  Integrity integrity = Integrity::quick;
  bool lists_damage = false;  // Otherwise the first damaged database fails the call with Code::corrupt.
  REHOME_FIELDS(databases, integrity, lists_damage)
};

// What SQLite's check found wrong with one database.
struct Damage {
  Path path;
  std::string reason;  // For the operator, as in a Note.
  // SQLite's distinct findings without their numbers, which change as an app writes.
  std::vector<std::string> kinds;
  bool is_complete = true;  // False if the check ended early, so that there may be other kinds.
  REHOME_FIELDS(path, reason, kinds, is_complete)
};

struct Verified {
  std::vector<Note> warnings;  // What could not be checked.
  std::vector<Damage> damage;
  REHOME_FIELDS(warnings, damage)
};

struct Warnings {
  std::vector<Note> warnings;
  REHOME_FIELDS(warnings)
};

struct AssembleRequest {
  Path staging;  // As given to archive.apply.
  std::vector<DatabaseFile> databases;
  std::string user;  // The app's. Empty: each entry keeps its owner.
  // More rounds may follow. It does what it can now, so that the last call costs what changed after this
  // one, and it links no database. The tree that it gives serves only to warm a digest's cache.
  bool ahead = false;
  // An owner, an ACL or a capability that this box cannot hold is left out, and does not fail the call.
  bool best_effort = false;
  REHOME_FIELDS(staging, databases, user, ahead, best_effort)
};

struct Assembled {
  Path tree;  // Complete and synced, ready to be renamed into place.
  // What `best_effort` left out. Unless this is empty, the tree may be open to users whom its source shut
  // out.
  std::vector<Note> left_out;
  REHOME_FIELDS(tree, left_out)
};

struct PermissionsRequest {
  Path dir;                              // Where the instance is to land on this box. It may be absent.
  std::string user;                      // As in AssembleRequest.
  std::vector<std::string> permissions;  // From the source's survey.
  REHOME_FIELDS(dir, user, permissions)
};

struct OwnerChanges {
  std::vector<std::string> notes;  // A sentence for each owner whose name or number differs on this box.
  REHOME_FIELDS(notes)
};

struct TreeDigestRequest {
  HostName host;
  Path dir;
  Selection selection;
  std::vector<Path> databases;
  // A file in which to remember hashes, so that unchanged files are not read again. Empty: read all.
  Path cache;
  // It is taken in a pause, so bringing `cache` up to date should cost what changed.
  bool last = false;
  // With no `cache`: as in SendRequest. What is known of that round may spare reading, and is left as it is.
  Path state_dir;
  std::optional<RoundId> base;
  REHOME_FIELDS(host, dir, selection, databases, cache, last, state_dir, base)
};

struct TreeDigest {
  Digest digest;
  REHOME_FIELDS(digest)
};

struct CopyRequest {
  Path from;
  Path to;  // Absent.
  std::string user;
  REHOME_FIELDS(from, to, user)
};

namespace hooks {

constexpr unsigned data_reader = trait::safety | trait::bulk;
constexpr unsigned data_writer = data_reader | trait::effect;

inline constexpr Hook<DatabaseFiles> replica_checkpoint{
    "replica.checkpoint", data_writer,
    "Rolls back a stopped app's hot journals, and repairs WAL checksums that would hide its commits."};
inline constexpr Hook<SendRequest, SentDatabases> replica_send{
    "replica.send", data_writer,
    "Stores the pages that changed since the base round, commits in a WAL included."};
inline constexpr Hook<FollowedHost, Readers> replica_readers{
    "replica.readers", trait::safety,
    "Names the processes with which the replica follows the host's databases, and which only read them."};
inline constexpr Hook<FollowedHost> replica_unfollow{"replica.unfollow", trait::safety,
                                                     "Stops following the host's databases, if it does."};
inline constexpr Hook<ApplyRequest, DatabaseFiles> replica_apply{
    "replica.apply", data_writer,
    "Applies a round's pages durably, and says where each of its databases is staged."};
inline constexpr Hook<PatchRequest> replica_patch{"replica.patch", data_writer,
                                                  "Writes a returned round's pages into the source's own "
                                                  "databases, and parks the pages that they replace."};
inline constexpr Hook<DatabaseDigestRequest, Digests> replica_digest{
    "replica.digest", data_reader,
    "Reads databases in full, commits in a WAL included, and gives their digests."};
inline constexpr Hook<VerifyRequest, Verified> replica_verify{
    "replica.verify", data_reader,
    "Runs SQLite's integrity check without changing a byte, and says what it found or could not check."};

inline constexpr Hook<TreeRequest, Survey> archive_survey{
    "archive.survey", data_reader,
    "Walks a directory, finds its databases, and fails on whatever cannot be moved."};
inline constexpr Hook<SendRequest, SentFiles> archive_send{
    "archive.send", data_writer,
    "Stores what changed since the base round as pax tar: everything but the content of databases."};
inline constexpr Hook<ApplyRequest> archive_apply{
    "archive.apply", data_writer,
    "Applies a round's files durably, and writes nothing outside the staging directory."};
inline constexpr Hook<PatchRequest, PatchedFiles> archive_patch{
    "archive.patch", data_writer,
    "Applies a returned round's files to the source's own directory, and parks what they replace."};
inline constexpr Hook<AssembleRequest, Assembled> archive_assemble{
    "archive.assemble", data_writer,
    "Links the staged databases into the staged tree, and gives everything its owner, mode and time."};
inline constexpr Hook<PermissionsRequest, OwnerChanges> archive_check_permissions{
    "archive.check_permissions", trait::safety,
    "Fails unless this box can hold a surveyed tree's owners, ACLs and attributes, and says who will own "
    "it."};
inline constexpr Hook<TreeDigestRequest, TreeDigest> archive_digest{
    "archive.digest", data_reader, "Gives the digest of a directory, as archive.send does for what it sent."};
inline constexpr Hook<CopyRequest, Warnings> archive_copy{
    "archive.copy", data_writer,
    "Copies a directory on this box byte for byte, with all that a move would keep."};

}  // namespace hooks
}  // namespace rehome
