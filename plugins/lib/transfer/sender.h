// The sending end of a lane.
#pragma once

#include <mutex>

#include "plugins/lib/role/journal.h"
#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

// A round that this box has received, and what it learnt then, so that it can send what has changed since.
struct ReceivedRound {
  RoundId round;
  Path databases;
  Path files;
};

struct RoundOptions {
  bool stopped = false;
  bool live = false;
  // The base of the lane's first round. If it is no longer known, sending fails with Code::not_found.
  std::optional<ReceivedRound> after;
  bool last = false;     // As in SendRequest.
  bool follows = false;  // The databases are followed as in a live move.
  // These three are as in SendRequest.
  std::vector<Path> locked;
  std::vector<ProcessId> app_processes;
  std::optional<Time> surveyed_at;
  int64_t headroom = 0;  // What the round must leave free in a directory store, besides the reserve.
};

// `role` names the journal's owner.
class Sender {
 public:
  struct Entries {
    static constexpr int64_t format = 1;
    std::string store;
    std::vector<Round> rounds;
    int64_t request = 0;
    // Noted before its first object is written.
    std::optional<RoundId> pending;
    // Rounds of a chain that had to be begun anew.
    std::vector<RoundId> discarded;
    REHOME_FIELDS(store, rounds, request, pending, discarded)
  };

  // The journal, with the next round noted in it.
  using Reservation = Entries;

  static Result<Sender> open(Call& call, const Key& key, const HostName& host, const Lane& lane,
                             const HookInfo& role);
  // Its first `begin` takes the reserved round, and writes nothing.
  static Sender resume(Call& call, const HostName& host, const Lane& lane, const HookInfo& role,
                       Reservation reservation);
  // Removes all that the lane's journal lists, and then the journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role);
  // Removes the objects of a round that was never committed. It writes nothing, so it works on a full disk.
  static Status discard_unfinished(Call& call, const HostName& host, const std::string& lane,
                                   const HookInfo& role);

  const std::vector<Round>& rounds() const { return journal_->rounds; }
  int64_t request_met() const { return journal_->request; }
  const std::string& store() const { return journal_->store; }
  // The round in the making.
  Round round() const;
  // Where a round's objects go.
  std::string prefix_of(const RoundId& round) const;

  Result<Reservation> reserve();
  bool is_reserved() const { return is_reserved_; }

  // A round is made by these. Those that send may run side by side, each with a branch of the call. A round
  // that is never committed is cleared by the next `begin`, or by `drop`.
  Status begin(const Instance& instance, const Survey& survey, const RoundOptions& options);
  Status send_databases(Call& call);
  Status send_files(Call& call);
  Status commit(int64_t request);
  // Stores `carry` with the round in the making, and describes it in `seal`.
  Status send_carry(Call& call, const Key& key, const Carry& carry, Seal& seal) const;
  // Of a last round, whose files have been sent.
  bool has_confirmed_databases() const { return files_.confirms_databases; }
  std::optional<Duration> only_walk() const { return files_.only_walk; }
  // Of the round in the making, as in SentDatabases and SentFiles.
  Duration paused() const { return databases_.paused; }
  const std::vector<Path>& vanished_databases() const { return files_.vanished; }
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
  std::unique_ptr<std::mutex> restart_mutex_ = std::make_unique<std::mutex>();
};

struct Chain {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  LaneId lane;
  int64_t request = 0;  // The stage request that the last round met.
  std::vector<Round> rounds;
  // In a live move: the seal as it would be now, without its rounds, and the record's revision then.
  std::optional<Seal> forecast;
  int64_t revision = 0;
  REHOME_FIELDS(host, incarnation, lane, request, rounds, forecast, revision)
};

Status put_chain(Context& context, const Key& key, const Chain& chain);
Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane);

}  // namespace rehome
