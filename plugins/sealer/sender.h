// The sending end of a lane.
#pragma once

#include "plugins/common/handover.h"
#include "plugins/common/journal.h"
#include "sdk/model/hooks/data.h"
#include "sdk/model/hooks/roles.h"

namespace rehome::sealer {

class Sender {
 public:
  static Result<Sender> open(Call& call, const Key& key, const HostName& host, const Lane& lane);
  // Removes all that the lane's journal lists, and then the journal.
  static Status drop(Call& call, const HostName& host, const std::string& lane);

  const std::vector<Round>& rounds() const { return journal_->rounds; }
  int64_t request_met() const { return journal_->request; }
  const std::string& store() const { return journal_->store; }
  // The round in the making.
  const Round& round() const { return round_; }
  // Where a round's objects go.
  std::string prefix_of(const RoundId& round) const;

  // A round is made by these four, in order. One that is never committed is cleared by the next `begin`.
  Status begin(const Instance& instance, const Survey& survey, bool stopped);
  Status send_databases();
  Status send_files();
  Status commit(int64_t request);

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
  Round round_;
};

}  // namespace rehome::sealer
