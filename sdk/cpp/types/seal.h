// The seal: a write-once statement of exactly what an instance held when it was stopped. The sealer writes
// it, the record cites its digest, and the target checks everything that it lands against it. It is stored
// encrypted and authenticated (see sdk/internal/store/seals.h), so only a holder of the deployment's key can
// read or make one.
#pragma once

#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

struct Seal {
  static constexpr int64_t format = 1;
  // The fields up to `tombstone` bind the seal to one move, and must agree with the record.
  std::string account;
  AppName app;
  HostName host;
  Incarnation incarnation;
  MoveId move;
  int64_t generation = 0;
  BoxName sealer;
  BoxName target;
  MoveId tombstone;  // The move whose tombstone replaced the source's lease.

  Lane lane;
  std::vector<Round> rounds;  // In the order of their chain. The last describes the stopped directory.
  Segment carry;              // The object that holds the env file, the instance key and the timers.
  Selection selection;        // The source's, under which the rounds were made.

  // The next three fields and `timers` are keyed hashes, with which the target checks what it has landed. The
  // first two are unset if the instance has no such file or key.
  std::optional<Digest> env_file;
  std::optional<Digest> instance_key;
  std::map<std::string, Digest> environment;  // By variable: the launch environment.
  std::vector<std::string> box_variables;     // The names in the source's `box_env`, which need not agree.
  Digest timers;

  std::optional<Time> next_due;         // From the source's registry row.
  std::optional<Duration> replication;  // From the same row: the interval of standby copies.
  std::string build;                    // The name of the build that the source would run.
  std::vector<Item> items;              // The sealer's items, which must all pass.
  // For each item from YAML, the keyed hash of its data. The data itself is in the carry.
  std::map<std::string, Digest> extras;
  std::optional<BuildState> build_state;  // Set for an app with `builds`.
  std::optional<Build> published_build;   // For such an app, the build that `build` names.
  // Set only in a relocation: when the standby copy was made. No app was stopped for that copy, so `items` is
  // empty.
  std::optional<Time> copied_at;
  Path dir;                                  // The instance's directory on the box that sealed it.
  std::vector<UsedDatabase> used_databases;  // The databases that the app used on that box.
  // The row's `replication` is zero. That is not put into `replication`, where an older rehome would take it
  // for an interval.
  bool replication_off = false;
  std::optional<Duration> app_replication;  // The app's interval of standby copies on the sealing box.
  std::optional<Time> asleep_since;         // Set if the instance slept on the sealing box.
  REHOME_FIELDS(account, app, host, incarnation, move, generation, sealer, target, tombstone, lane, rounds,
                carry, selection, env_file, instance_key, environment, box_variables, timers, next_due,
                replication, build, items, extras, build_state, published_build, copied_at, dir,
                used_databases, replication_off, app_replication, asleep_since)

  // Returns what the target's row is to have as its `replication`. An instance that had standby copies by its
  // app's setting keeps that interval as its own if the app has none there.
  std::optional<Duration> row_replication(const App& there) const {
    if (replication_off) return 0ms;
    return replication || there.replication ? replication : app_replication;
  }

  // Returns every stored object that the seal cites.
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
