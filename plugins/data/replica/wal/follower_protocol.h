// What the agent and its follower say to each other over a socket: an order, then its answer.
#pragma once

#include "plugins/data/replica/wal/wal_format.h"

namespace rehome::replica {

// The follower's second argument, so that one of another release refuses to serve.
constexpr const char* follower_protocol_version = "2";

struct FollowerRequest {
  // From now on, follow these and no others.
  std::optional<std::vector<Path>> follow;
  // Report on this one.
  Path database;
  // The agent is about to read pages from the log. If that is restarted before the next report, it may have
  // read other pages in their place, so they then count as changed.
  bool reading = false;
  REHOME_FIELDS(follow, database, reading)
};

struct FollowerReport {
  // The commit that the report reaches to. Nothing when the database is not being followed.
  std::optional<WalPosition> position;
  // A packed BlockSet, with every block that changed since the last report. Nothing on any doubt.
  std::optional<std::vector<int64_t>> blocks;
  // Nothing has written to the database file since the last report.
  bool file_untouched = false;
  REHOME_FIELDS(position, blocks, file_untouched)
};

// After an error from either, the socket is of no more use.
Status send_message(int socket, const Value& message, Deadline deadline);
Result<Value> receive_message(int socket, Deadline deadline);

}  // namespace rehome::replica
