// The sending end of a lane: stores an instance's directory as a chain of rounds, through the replica and
// archive hooks. The sealer, the rollback and the standby plugin use it.
#pragma once

#include "plugins/lib/role/journal.h"
#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

// A round that this box has received, with the hash caches that it made then. They let the box send only what
// has changed since.
struct ReceivedRound {
  RoundId round;
  Path databases;
  Path files;
};

// How to make one round. Fields without a comment are as in SendRequest.
struct RoundOptions {
  bool stopped = false;
  bool live = false;
  // The base for the lane's first round, which otherwise has everything. If the caches no longer know that
  // round, sending fails with Code::not_found.
  std::optional<ReceivedRound> after;
  bool last = false;
  bool follows = false;  // The replica follows the databases' WALs, as it does in a live move.
  std::vector<Path> locked;
  std::vector<ProcessId> app_processes;
  std::optional<Time> surveyed_at;
  int64_t headroom = 0;  // The bytes to leave free in a directory store, besides the box's reserve.
  std::optional<int64_t> file_budget;
  bool asleep = false;
};

// Makes the rounds of one lane. Its journal lists every round before the first of its objects is written, so
// that all objects can be removed after a crash.
//
// A round is made by `begin`, `send_databases`, `send_files` and `commit`. Between `begin` and `commit`, the
// `send_` methods may run concurrently, each with its own Call::branch. Nothing else is thread-safe. A Sender
// must not outlive `call`.
class Sender {
 public:
  struct Entries {
    static constexpr int64_t format = 1;
    std::string store;
    std::vector<Round> rounds;  // The committed rounds.
    int64_t request = 0;        // The argument of the last `commit`.
    // The round in progress. It is saved before the round's first object is written.
    std::optional<RoundId> pending;
    // Rounds that were given up when the lane had to restart, and whose objects are still to be removed.
    std::vector<RoundId> discarded;
    REHOME_FIELDS(store, rounds, request, pending, discarded)
  };

  // The journal's content after `reserve`.
  using Reservation = Entries;

  // Opens the journal that `role` keeps for the lane. Fails unless the store's URL was named by a holder of
  // `key`.
  static Result<Sender> open(Call& call, const Key& key, const HostName& host, const Lane& lane,
                             const HookInfo& role);
  // Like `open`, without any disk access. The first `begin` uses the reserved round, and does not write the
  // journal either. The journal must not have changed since `reserve`.
  static Sender resume(Call& call, const HostName& host, const Lane& lane, const HookInfo& role,
                       Reservation reservation);
  // Removes the lane's objects from the store and its state from this disk, and then the journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role);
  // Removes the objects of a round that was never committed. It writes nothing to this box's disk, so it
  // works when that is full.
  static Status discard_unfinished(Call& call, const HostName& host, const std::string& lane,
                                   const HookInfo& role);

  const std::vector<Round>& rounds() const { return journal_->rounds; }
  int64_t request_met() const { return journal_->request; }
  const std::string& store() const { return journal_->store; }
  // Describes the round in progress, as far as it has been sent.
  Round round() const;
  // Returns the prefix of the keys of a round's objects.
  std::string prefix_of(const RoundId& round) const;

  // Saves the next round's id in the journal now, so that a later `resume` and `begin` need not.
  Result<Reservation> reserve();
  bool is_reserved() const { return is_reserved_; }

  // Starts a round, after removing the objects of any earlier round that was never committed.
  Status begin(const Instance& instance, const Survey& survey, const RoundOptions& options);
  // These two store what has changed since the last committed round. If the provider no longer knows that
  // round, the lane restarts: they return a `wait` error, and the next round has everything.
  Status send_databases(Call& call);
  Status send_files(Call& call);
  // Durably adds the round to `rounds`. `request` is the Staging::request that it satisfies.
  Status commit(int64_t request);
  // Stores `carry` with the round in progress, and describes it in `seal`.
  Status send_carry(Call& call, const Key& key, const Carry& carry, Seal& seal) const;
  // These four return fields of SentFiles and SentDatabases for the round in progress.
  bool has_confirmed_databases() const { return files_.confirms_databases; }
  std::optional<Duration> only_walk() const { return files_.only_walk; }
  Duration paused() const { return databases_.paused; }
  const std::vector<Path>& vanished_databases() const { return files_.vanished; }
  // Walks the directory again, and returns whether it still matches what `send_files` sent.
  Result<bool> are_files_as_sent(Call& call) const;

 private:
  Sender(Call& call, HostName host, LaneId lane, Journal<Entries> journal, const HookInfo& role);

  Status remove_objects(const RoundId& round) const;
  Status clear_leftovers();
  Status note_next_round();
  Result<SendRequest> request_for(const char* part, Path ReceivedRound::*learnt) const;
  Failure restart_lane(const Error& error);

  Call* call_;
  HostName host_;
  LaneId lane_;
  Journal<Entries> journal_;
  int64_t reserve_;
  SendRequest request_;
  std::optional<ReceivedRound> after_;
  SentDatabases databases_;
  SentFiles files_;
  bool is_reserved_ = false;
  bool follows_ = false;
  // Guards `journal_` in `restart_lane`, which two concurrent sends may reach. It is behind a pointer so that
  // a Sender can be moved, which keeps the analysis from checking it.
  std::unique_ptr<Mutex> restart_mutex_ = std::make_unique<Mutex>();
};

// The list of rounds that were sent ahead of a seal. The sealer publishes it in the store, so that the target
// can apply them early and `rehome export` can read them.
struct Chain {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  LaneId lane;
  int64_t request = 0;  // The stage request that the last round met.
  std::vector<Round> rounds;
  // In a live move: the seal as it would be now, without its rounds, and the record's revision at that time.
  std::optional<Seal> forecast;
  int64_t revision = 0;
  REHOME_FIELDS(host, incarnation, lane, request, rounds, forecast, revision)
};

// Stores the chain in an envelope, replacing the lane's previous one.
Status put_chain(Context& context, const Key& key, const Chain& chain);
// Returns nothing if no chain has been published. Fails if it is not authentic, or belongs to another
// instance or lane.
Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane);

}  // namespace rehome
