// The messages between the agent (change_tracker.h) and wal-follower (follower/main.cpp). The agent sends a
// request over a socket, and the follower answers with one report. Each message is a 4-byte length and then
// JSON.
#pragma once

#include "plugins/data/replica/wal/wal_format.h"

namespace rehome::replica {

// The agent passes this as the follower's second argument, so that a follower of another release refuses to
// run.
constexpr const char* follower_protocol_version = "2";

struct FollowerRequest {
  // If set, the follower follows these databases from now on, and no others.
  std::optional<std::vector<Path>> follow;
  // The database to report on. All paths are relative to the instance's directory.
  Path database;
  // The agent is about to read pages from the WAL. If the WAL restarts before the next report, the agent may
  // have read other pages in their place, so that report counts them as changed.
  bool reading = false;
  REHOME_FIELDS(follow, database, reading)
};

struct FollowerReport {
  // The last commit that the report covers. Unset if the database is not being followed.
  std::optional<WalPosition> position;
  // A packed BlockSet with every block that changed since the last report. Unset if one may have been missed.
  std::optional<std::vector<int64_t>> blocks;
  // Nothing has written to the database file since the last report.
  bool file_untouched = false;
  REHOME_FIELDS(position, blocks, file_untouched)
};

// Both wait with Code::unavailable if the peer has gone or the deadline passes. After any error the socket
// must not be used again.
Status send_message(int socket, const Value& message, Deadline deadline);
Result<Value> receive_message(int socket, Deadline deadline);

}  // namespace rehome::replica
