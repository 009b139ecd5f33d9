// The sending end of a lane.
#pragma once

#include "plugins/common/handover.h"
#include "plugins/common/journal.h"
#include "sdk/model/hooks/data.h"
#include "sdk/model/hooks/roles.h"

namespace rehome {

// A round that this box has received, and what it learnt then, so that it can send what has changed since.
struct Received {
  RoundId round;
  Path databases;
  Path files;
};

struct RoundKind {
  bool stopped = false;
  bool live = false;
  // The base of the lane's first round. If it is no longer known, sending fails with Code::not_found.
  std::optional<Received> after;
};

// `role` names the journal's owner.
class Sender {
 public:
  static Result<Sender> open(Call& call, const Key& key, const HostName& host, const Lane& lane,
                             const HookInfo& role);
  // Removes all that the lane's journal lists, and then the journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane, const HookInfo& role);

  const std::vector<Round>& rounds() const { return journal_->rounds; }
  int64_t request_met() const { return journal_->request; }
  const std::string& store() const { return journal_->store; }
  // The round in the making.
  const Round& round() const { return round_; }
  // Where a round's objects go.
  std::string prefix_of(const RoundId& round) const;

  // A round is made by these four, in order. One that is never committed is cleared by the next `begin`.
  Status begin(const Instance& instance, const Survey& survey, const RoundKind& kind);
  Status send_databases();
  Status send_files();
  Status commit(int64_t request);
  // Stores `carry` with the round in the making, and describes it in `seal`.
  Status send_carry(const Key& key, const Carry& carry, Seal& seal);

 private:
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

  Sender(Call& call, HostName host, LaneId lane, Journal<Entries> journal)
      : call_(&call), host_(std::move(host)), lane_(std::move(lane)), journal_(std::move(journal)) {}

  Status remove_objects(const RoundId& round) const;
  Status clear_leftovers();
  Failure start_anew(const Error& error);

  Call* call_;
  HostName host_;
  LaneId lane_;
  Journal<Entries> journal_;
  SendRequest request_;
  std::optional<Received> after_;
  Round round_;
};

}  // namespace rehome
