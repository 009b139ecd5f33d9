// The seal: the write-once statement of exactly what the stopped instance held. It is stored in an
// envelope, so that only a holder of the key can read or make one.
#pragma once

#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

struct Seal {
  static constexpr int64_t format = 1;
  std::string account;
  AppName app;
  HostName host;
  Incarnation incarnation;
  MoveId move;
  int64_t generation = 0;
  BoxName sealer;
  BoxName target;
  MoveId tombstone;

  Lane lane;
  std::vector<Round> rounds;  // The last describes the stopped directory.
  Segment carry;              // The env file, the minted key and the timers.
  Selection selection;

  // Keyed hashes.
  std::optional<Digest> env_file;
  std::optional<Digest> instance_key;
  std::map<std::string, Digest> environment;
  std::vector<std::string> box_variables;
  Digest timers;

  std::optional<Time> next_due;
  std::optional<Duration> replication;
  std::string build;
  std::vector<Item> items;
  std::map<std::string, Digest>
      extras;  // By item from YAML: the keyed hash of its data, which is in the carry.
  // For an app with `builds`: its state, and the build that `build` names.
  std::optional<BuildState> build_state;
  std::optional<Build> published_build;
  // Of a relocation: when the standby copy was made. Nothing was stopped for that, so there are no items.
  std::optional<Time> copied_at;
  Path dir;  // The instance's directory on the box that sealed it.
  std::vector<UsedDatabase> used_databases;
  REHOME_FIELDS(account, app, host, incarnation, move, generation, sealer, target, tombstone, lane, rounds,
                carry, selection, env_file, instance_key, environment, box_variables, timers, next_due,
                replication, build, items, extras, build_state, published_build, copied_at, dir,
                used_databases)

  std::vector<Segment> objects() const {
    std::vector<Segment> all{carry};
    for (const Round& round : rounds) {
      all.insert(all.end(), round.database_segments.begin(), round.database_segments.end());
      all.insert(all.end(), round.file_segments.begin(), round.file_segments.end());
    }
    return all;
  }
};

}  // namespace rehome
