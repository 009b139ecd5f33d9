// Holds a story to the promises. It sees everything, and what it sees costs the others no time.
#pragma once

#include <set>

#include "core/protocol/transitions.h"
#include "tests/sim/box.h"

namespace rehome::sim {

// It is in the app's data, its env file and its settings, and must show nowhere else.
constexpr const char* secret = "SECRET-VALUE";

// "live probe by target, landed -> probing"
std::string name_of_rule(const Rule& rule);

// What was done to data behind rehome's back, by what it excuses.
enum class Damage {
  none,
  repairable,  // By rehome itself.
  mendable,    // The move may be stuck until an operator has mended it and retried.
  lasting      // It may stay stuck.
};

// How long the app may be down in a cut that does not succeed, and once all faults have ended.
constexpr Micros longest_abandoned_cut = 15s;
constexpr Micros longest_recovery = 30s;

class Judge {
 public:
  // Empty while every promise holds. Only the first counts.
  const std::string& verdict() const { return verdict_; }
  template <class... Args>
  void violation(Format<Args...> what, const Args&... args) {
    if (verdict_.empty()) verdict_ = text<Args...>(what, args...);
  }

  void check_step();
  void see_stored(const std::string& key, const std::string& bytes);
  // Of what anybody may read.
  void see_shown(std::string_view where, std::string_view shown);
  void see_start(Box& box) const;
  void see_stop(const Box& box);
  void see_environment(const Variables& variables);
  void see_timer(Time due);

  int64_t begin_write() { return ++writes_begun_; }
  int64_t writes_begun() const { return writes_begun_; }
  void acknowledge(int64_t write, const Box& box);
  // All but those that an operator has given up with a box.
  std::vector<int64_t> acknowledged() const;
  std::vector<int64_t> given_up_with(const Box& box) const;
  Micros last_acknowledgement() const { return writes_.empty() ? 0us : writes_.back().at; }
  void see_damage(Damage damage);
  void see_mending() { is_mended_ = true; }
  // In the move in flight.
  Damage damage() const { return damage_; }
  // A live cut does not wait for the source's disk, so a power loss can make that copy differ from the seal.
  bool is_sealed_copy_torn() const;

  // As it stands in the store.
  const Record& record() const { return record_; }
  // Whether its last write changed only its revision.
  bool was_record_only_touched() const { return was_only_touched_; }
  // It is woken with each new record.
  const void* news() const { return &record_; }
  // Of the move in flight.
  bool has_seen_seal() const { return sealed_at_ != never; }
  int moves_ended() const { return moves_ended_; }
  // Both boxes of a move were declared lost, after which only a person may be able to make one serve.
  bool is_abandoned() const { return is_abandoned_; }
  // Of all that was stored, and when.
  const Digest& fingerprint() const { return fingerprint_; }

  // Runs at the moment at which a record declares the box lost.
  std::function<void(Box&)> on_lost;

 private:
  struct Write {
    int64_t number = 0;
    const Box* box = nullptr;
    Micros at{0};
  };

  void check_source_comes_back();
  void see_record(Record next);
  void see_event(const Event& event, const Move& move);
  void see_handover(const std::string& key);
  bool asks_to_stop(const Box& box) const;
  void give_up(Box& box, const Move& move);
  void see_relocation(const Move& move);
  void see_relocation_end();

  std::string verdict_;
  Record record_;
  Digest fingerprint_;
  int moves_ended_ = 0;
  int64_t writes_begun_ = 0;
  std::vector<Write> writes_;
  std::vector<Write> given_up_;
  std::vector<Write> not_relocated_;  // What the relocation in flight leaves behind, unless it is aborted.
  std::optional<Variables> environment_;
  std::set<Time> timers_fired_;
  Micros move_began_{0};
  Micros down_since_{0};
  Micros sealed_at_ = never;
  Damage damage_ = Damage::none;
  bool was_only_touched_ = false;
  bool is_mended_ = true;
  bool is_abandoned_ = false;
};

}  // namespace rehome::sim
