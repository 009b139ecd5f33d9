// The replica moves databases, and the archive everything else in an instance's directory.
//
// Neither ever changes the directory that it sends from, except in replica.checkpoint. Every call can be
// repeated after a crash at any point. Stored input that is missing, altered or undecryptable fails with
// Code::corrupt; trouble with a disk or the store waits.
#pragma once

#include "sdk/model/app.h"
#include "sdk/model/hook.h"
#include "sdk/model/lane.h"

namespace rehome {

struct TreeRequest {
  Path dir;
  Selection selection;
  REHOME_FIELDS(dir, selection)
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
  REHOME_FIELDS(databases, entries, bytes, notes)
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
  // writes: the round is exact, and whatever changes under it makes the call wait.
  bool stopped = false;
  REHOME_FIELDS(host, dir, selection, databases, store, prefix, round, base, state_dir, stopped)
};

struct SentDatabases {
  std::vector<Segment> segments;
  std::vector<Database> databases;
  REHOME_FIELDS(segments, databases)
};

struct SentFiles {
  std::vector<Segment> segments;
  Digest digest;
  // Of all files as this round read them, without holes or databases. `Round::bytes` must be no less, since
  // archive.apply writes no more than that; a survey's figure may be, as files grow after it.
  int64_t bytes = 0;
  REHOME_FIELDS(segments, digest, bytes)
};

// Rounds are applied in the order of their chain. One that was cut short is applied again.
struct ApplyRequest {
  HostName host;
  std::string store;
  Round round;   // Authenticated by the caller.
  Path staging;  // The provider's own, and empty before the first round.
  REHOME_FIELDS(host, store, round, staging)
};

struct DatabaseFile {
  Path path;  // Relative to the instance's directory; errors give this name.
  Path file;  // Where it is now.
  REHOME_FIELDS(path, file)
};

struct DatabaseFiles {
  std::vector<DatabaseFile> databases;
  REHOME_FIELDS(databases)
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
  REHOME_FIELDS(databases, integrity)
};

struct Warnings {
  std::vector<Note> warnings;
  REHOME_FIELDS(warnings)
};

struct AssembleRequest {
  Path staging;  // As given to archive.apply.
  std::vector<DatabaseFile> databases;
  std::string user;  // The app's. Empty: owners go by name.
  REHOME_FIELDS(staging, databases, user)
};

struct Assembled {
  Path tree;  // Complete and synced, ready to be renamed into place.
  REHOME_FIELDS(tree)
};

struct TreeDigestRequest {
  HostName host;
  Path dir;
  Selection selection;
  std::vector<Path> databases;
  // A file in which to remember hashes, so that unchanged files are not read again. Empty: read all.
  Path cache;
  REHOME_FIELDS(host, dir, selection, databases, cache)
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
    "Brings a stopped app's databases to their last commit where a hot journal stands in the way."};
inline constexpr Hook<SendRequest, SentDatabases> replica_send{
    "replica.send", data_writer,
    "Stores the pages that changed since the base round, commits in a WAL included."};
inline constexpr Hook<ApplyRequest, DatabaseFiles> replica_apply{
    "replica.apply", data_writer,
    "Applies a round's pages durably, and says where each of its databases is staged."};
inline constexpr Hook<DatabaseDigestRequest, Digests> replica_digest{
    "replica.digest", data_reader,
    "Reads databases in full, commits in a WAL included, and gives their digests."};
inline constexpr Hook<VerifyRequest, Warnings> replica_verify{
    "replica.verify", data_reader,
    "Runs SQLite's integrity check without changing a byte; a check that cannot run is a warning."};

inline constexpr Hook<TreeRequest, Survey> archive_survey{
    "archive.survey", data_reader,
    "Walks a directory, finds its databases by their header, and fails on whatever cannot be moved."};
inline constexpr Hook<SendRequest, SentFiles> archive_send{
    "archive.send", data_writer,
    "Stores what changed since the base round as pax tar: everything but the content of databases."};
inline constexpr Hook<ApplyRequest> archive_apply{
    "archive.apply", data_writer,
    "Applies a round's files durably, and writes nothing outside the staging directory."};
inline constexpr Hook<AssembleRequest, Assembled> archive_assemble{
    "archive.assemble", data_writer,
    "Links the staged databases into the staged tree, and gives everything its owner, mode and time."};
inline constexpr Hook<TreeDigestRequest, TreeDigest> archive_digest{
    "archive.digest", data_reader, "Gives the digest of a directory, as archive.send does for what it sent."};
inline constexpr Hook<CopyRequest, Warnings> archive_copy{
    "archive.copy", data_writer,
    "Copies a directory on this box byte for byte, with all that a move would keep."};

}  // namespace hooks
}  // namespace rehome
