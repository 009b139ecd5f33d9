// Lets requests through to where the route table says, and holds those that have nowhere to go yet.
//
// Held requests are released in the order of their arrival, and only a few at a time. A small app's listen
// queue would overflow if they all came at once, and the kernel would then delay some by seconds.
#pragma once

#include "plugins/routers/edge/rules/forwarding.h"
#include "plugins/routers/edge/rules/route_table.h"
#include "plugins/routers/edge/server/stream.h"
#include "sdk/internal/os/files.h"

namespace rehome::edge {

struct HostTraffic;
class Dispatcher;

// While one lives, its host is not idle.
class HostUse {
 public:
  explicit HostUse(std::shared_ptr<HostTraffic> traffic);
  HostUse(const HostUse&) = delete;
  HostUse& operator=(const HostUse&) = delete;
  ~HostUse();

 private:
  std::shared_ptr<HostTraffic> traffic_;
};

// One request, or one plain connection, from its arrival to its end.
class Visit {
 public:
  // Why it goes nowhere.
  enum class Refusal {
    none,
    unknown_host,
    stopped,
    no_path,
    held_too_long,
    too_many_held,
    client_gone,
    asleep,
    wake_failed
  };

  // `note` is what a peer has said about it. An ignored visit neither wakes the app nor keeps it awake.
  Visit(Dispatcher& dispatcher, const std::string& host, const PeerNote& note, bool is_ignored = false);
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  // Waits until the visit has a destination() or is refused. From then on it counts as in flight, if it goes
  // to the app on this box. Call it again if the destination was not reached.
  Async<Refusal> admit();
  const Destination& destination() const { return destination_; }
  // Returns the note for the next edge, or nothing if the destination is the app.
  std::optional<PeerNote> note() const;
  const std::string& host() const { return host_; }
  // For a connection that outlasts the visit, such as a WebSocket.
  std::shared_ptr<HostUse> keep_host_awake() const { return std::make_shared<HostUse>(traffic_); }
  bool was_held() const { return held_for_ != Clock::duration::zero(); }

  // Ends the wait of admit(), if there is one.
  void refuse(Refusal why);
  // The destination took no connection. The host's requests are held, and it is tried again soon.
  void note_unreachable();
  // The app has begun to answer, or a peer has been sent the head, so the next held request may follow.
  void note_taken();
  // Makes a pause wait for the visit, for at most `longest` from now.
  void count_in_flight(Duration longest = no_timeout);
  // Shortens that wait, if there is one.
  void limit_counting(Duration longest) { counted_until_ = std::min(counted_until_, Clock::now() + longest); }
  // Whether it went to the app here, which has since been paused or has left.
  bool has_lost_app() const;
  // For a request that is sent again: its time to be held starts now.
  void begin_anew() { arrived_ = Clock::now(); }
  // A pause need not wait for it.
  void stop_counting();

 private:
  friend class Dispatcher;

  Destination look_up() const;
  void hold();
  void leave_queue();
  void go_to(Destination destination);
  void give_up_turn();

  Dispatcher& dispatcher_;
  std::string host_;
  std::shared_ptr<HostTraffic> traffic_;
  std::optional<HostUse> use_;  // Unset if it is ignored.
  int64_t known_to_sender_;
  Clock::time_point arrived_;  // At the first edge.
  Clock::duration held_for_{};
  Destination destination_;
  Refusal refusal_ = Refusal::none;
  std::optional<Timer> signal_;                          // Set while it waits.
  std::optional<std::list<Visit*>::iterator> in_queue_;  // Set while it is held.
  std::optional<std::list<Visit*>::iterator> in_flight_;
  Clock::time_point counted_from_;
  Clock::time_point counted_until_;
  bool has_turn_ = false;  // It was released from the queue, and has not been taken yet.
};

class Dispatcher {
 public:
  Dispatcher(Loop& loop, const Settings& settings, const Snapshot& snapshot);

  // Call review() after a change.
  RouteTable& table() { return table_; }
  // Releases or refuses the held requests that the table now has an answer for.
  void review();
  // Forgets the hosts that have no visit.
  void sweep();

  // Marks the host as asleep if it is idle. Its requests are then held.
  DozeAnswer doze(const DozeRequest& request);
  // Returns the sleeping hosts that have held requests. The one that has waited longest is first.
  std::vector<HostName> wanted_wakes() const;
  // Takes an eventfd, to signal when there is a new one among those.
  void set_doorbell(Fd doorbell) { doorbell_ = std::move(doorbell); }

  int64_t in_flight(const InFlightQuery& query) const;
  int64_t held() const { return held_; }
  Counters& counters() { return counters_; }
  void count_error(const char* kind) { ++counters_.errors[kind]; }

 private:
  friend class Visit;

  void release(const std::shared_ptr<HostTraffic>& traffic);
  void release_later(const std::shared_ptr<HostTraffic>& traffic, Clock::time_point at);
  bool make_room_for(const HostTraffic& traffic);
  void answer_ignored_visits(HostTraffic& traffic) const;
  void ask_for_wake_if_needed(HostTraffic& traffic) const;

  Loop& loop_;
  RouteTable table_;
  Duration longest_hold_;
  int64_t most_held_;
  std::unordered_map<std::string, std::shared_ptr<HostTraffic>> traffic_;
  int64_t held_ = 0;
  Counters counters_;
  Fd doorbell_;
};

}  // namespace rehome::edge
