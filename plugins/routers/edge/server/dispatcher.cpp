#include "plugins/routers/edge/server/dispatcher.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

namespace rehome::edge {
namespace {

using Kind = Destination::Kind;

// How many released requests may wait for their destination to take them, once it has taken a first one.
constexpr size_t app_window = 4;
constexpr size_t peer_window = 64;
// The window widens by one each time that this passes with no request taken, or with a longer queue.
constexpr Duration widening_interval = 10ms;
constexpr Duration first_retry = 2ms;
constexpr Duration longest_retry = 200ms;

Visit::Refusal refusal_for(Kind kind) {
  if (kind == Kind::unknown) return Visit::Refusal::unknown_host;
  if (kind == Kind::stopped) return Visit::Refusal::stopped;
  if (kind == Kind::asleep) return Visit::Refusal::asleep;
  if (kind == Kind::wake_failed) return Visit::Refusal::wake_failed;
  return kind == Kind::no_path ? Visit::Refusal::no_path : Visit::Refusal::none;
}

// Held requests must leave descriptors for those that are served.
int64_t most_held_within_limits(int64_t wanted) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min(wanted, static_cast<int64_t>(std::min<rlim_t>(files.rlim_cur, INT32_MAX) * 2 / 3));
}

}  // namespace

struct HostTraffic {
  HostTraffic(Loop& loop, std::string name) : host(std::move(name)), timer(loop.executor()) {}

  std::string host;
  std::list<Visit*> held;  // In the order of their arrival.
  std::list<Visit*> in_flight;
  size_t turns = 0;  // Visits that have been released and not yet taken.
  size_t window = 1;
  Clock::time_point retry_at;  // Nothing is released before it.
  Duration retry_delay = 0ms;
  Timer timer;
  bool is_timer_set = false;
  bool has_taken_any = false;       // Since the timer was set.
  int64_t uses = 0;                 // How many HostUse objects there are.
  std::optional<Duration> used_at;  // When the last of them ended.
  bool has_asked_for_wake = false;
};

HostUse::HostUse(std::shared_ptr<HostTraffic> traffic) : traffic_(std::move(traffic)) { ++traffic_->uses; }

HostUse::~HostUse() {
  if (--traffic_->uses == 0) traffic_->used_at = monotonic_now();
}

Visit::Visit(Dispatcher& dispatcher, const std::string& host, const PeerNote& note, bool is_ignored)
    : dispatcher_(dispatcher),
      host_(host),
      known_to_sender_(note.revision),
      arrived_(Clock::now() - note.held) {
  std::shared_ptr<HostTraffic>& traffic = dispatcher.traffic_[host];
  if (!traffic) traffic = std::make_shared<HostTraffic>(dispatcher.loop_, host);
  traffic_ = traffic;
  if (!is_ignored) use_.emplace(traffic);
  ++dispatcher.counters_.requests;
}

Visit::~Visit() {
  leave_queue();
  stop_counting();
  give_up_turn();
}

Destination Visit::look_up() const {
  return dispatcher_.table_.destination(host_, known_to_sender_, use_.has_value());
}

Async<Visit::Refusal> Visit::admit() {
  stop_counting();
  Destination found = look_up();
  if (const Refusal refused = refusal_for(found.kind); refused != Refusal::none) co_return refused;
  if (found.kind != Kind::hold && traffic_->held.empty() && traffic_->retry_delay == 0ms) {
    go_to(std::move(found));
    co_return Refusal::none;
  }
  const Clock::time_point began = Clock::now();
  const Clock::time_point limit = arrived_ + dispatcher_.longest_hold_;
  if (began >= limit) co_return Refusal::held_too_long;
  if (!dispatcher_.make_room_for(*traffic_)) co_return Refusal::too_many_held;
  Timer& signal = signal_.emplace(dispatcher_.loop_.executor(), limit);
  hold();
  if (in_queue_) co_await signal.async_wait(awaited);
  refuse(Refusal::held_too_long);
  signal_.reset();

  const Clock::duration waited = Clock::now() - began;
  dispatcher_.counters_.held += was_held() ? 0 : 1;
  dispatcher_.counters_.held_us += waited / std::chrono::microseconds(1);
  held_for_ += waited;
  co_return refusal_;
}

void Visit::hold() {
  std::list<Visit*>& queue = traffic_->held;
  // One that comes back after a failed connection goes near the front, and any other near the end.
  auto place = queue.end();
  if (was_held()) {
    place = std::ranges::find_if(queue, [this](const Visit* other) { return other->arrived_ > arrived_; });
  } else {
    while (place != queue.begin() && (*std::prev(place))->arrived_ > arrived_) --place;
  }
  in_queue_ = queue.insert(place, this);
  ++dispatcher_.held_;
  dispatcher_.release(traffic_);
}

void Visit::leave_queue() {
  if (!in_queue_) return;
  traffic_->held.erase(*in_queue_);
  in_queue_.reset();
  --dispatcher_.held_;
  if (signal_) signal_->cancel();
}

void Visit::refuse(Refusal why) {
  if (!in_queue_) return;
  refusal_ = why;
  leave_queue();
}

void Visit::go_to(Destination destination) {
  destination_ = std::move(destination);
  count_in_flight();
}

std::optional<PeerNote> Visit::note() const {
  if (destination_.kind != Kind::peer) return std::nullopt;
  return PeerNote{destination_.revision, std::chrono::duration_cast<Duration>(Clock::now() - arrived_)};
}

void Visit::note_unreachable() {
  const Clock::time_point now = Clock::now();
  if (now >= traffic_->retry_at) {
    traffic_->retry_delay = std::clamp(traffic_->retry_delay * 5 / 4 + 1ms, first_retry, longest_retry);
    traffic_->retry_at = now + traffic_->retry_delay;
  }
  traffic_->window = 1;
  give_up_turn();
}

void Visit::note_taken() {
  traffic_->retry_delay = 0ms;
  traffic_->retry_at = {};
  if (!has_turn_) return;
  traffic_->has_taken_any = true;
  traffic_->window = std::max(traffic_->window, destination_.kind == Kind::peer ? peer_window : app_window);
  give_up_turn();
}

void Visit::give_up_turn() {
  if (!std::exchange(has_turn_, false)) return;
  --traffic_->turns;
  dispatcher_.release(traffic_);
}

void Visit::count_in_flight(Duration longest) {
  if (destination_.kind != Kind::app) return;
  const Clock::time_point now = Clock::now();
  counted_until_ = now + longest;
  if (in_flight_) return;
  counted_from_ = now;
  in_flight_ = traffic_->in_flight.insert(traffic_->in_flight.end(), this);
}

bool Visit::has_lost_app() const {
  return destination_.kind == Kind::app && dispatcher_.table_.destination(host_).kind != Kind::app;
}

void Visit::stop_counting() {
  if (in_flight_) traffic_->in_flight.erase(*in_flight_);
  in_flight_.reset();
}

Dispatcher::Dispatcher(Loop& loop, const Settings& settings, const Snapshot& snapshot)
    : loop_(loop),
      table_(settings, snapshot),
      longest_hold_(settings.hold),
      most_held_(most_held_within_limits(settings.max_held)),
      counters_(snapshot.counters) {}

// At the limit, the host with the most held requests loses its newest, so that it cannot crowd out the
// others.
bool Dispatcher::make_room_for(const HostTraffic& traffic) {
  if (held_ < most_held_) return true;
  const auto length = [](const auto& entry) { return entry.second->held.size(); };
  const HostTraffic& longest = *std::ranges::max_element(traffic_, {}, length)->second;
  if (longest.held.size() <= traffic.held.size() + 1) return false;
  longest.held.back()->refuse(Visit::Refusal::too_many_held);
  return true;
}

void Dispatcher::ask_for_wake_if_needed(HostTraffic& traffic) const {
  const bool is_needed = !traffic.held.empty() && table_.needs_wake(traffic.host);
  if (!std::exchange(traffic.has_asked_for_wake, is_needed) && is_needed && doorbell_)
    ::eventfd_write(doorbell_.get(), 1);
}

void Dispatcher::release(const std::shared_ptr<HostTraffic>& traffic) {
  ask_for_wake_if_needed(*traffic);
  if (traffic->held.empty()) return;
  if (table_.destination(traffic->host).kind == Kind::hold) {
    traffic->window = 1;
    return;
  }
  const Clock::time_point now = Clock::now();
  for (auto next = traffic->held.begin(); next != traffic->held.end();) {
    Visit& visit = **next++;
    Destination found = visit.look_up();
    if (found.kind == Kind::hold) continue;
    if (const Visit::Refusal refused = refusal_for(found.kind); refused != Visit::Refusal::none) {
      visit.refuse(refused);
      continue;
    }
    if (now < traffic->retry_at) return release_later(traffic, traffic->retry_at);
    if (traffic->turns >= traffic->window) return release_later(traffic, now + widening_interval);
    ++traffic->turns;
    visit.has_turn_ = true;
    visit.go_to(std::move(found));
    visit.leave_queue();
  }
}

void Dispatcher::release_later(const std::shared_ptr<HostTraffic>& traffic, Clock::time_point at) {
  if (std::exchange(traffic->is_timer_set, true)) return;
  traffic->has_taken_any = false;
  traffic->timer.expires_at(at);
  traffic->timer.async_wait([this, traffic, length = traffic->held.size()](const boost::system::error_code&) {
    traffic->is_timer_set = false;
    if (traffic->turns >= traffic->window && (!traffic->has_taken_any || traffic->held.size() > length))
      ++traffic->window;
    release(traffic);
  });
}

void Dispatcher::review() {
  for (const auto& [host, traffic] : traffic_) {
    traffic->retry_at = {};
    answer_ignored_visits(*traffic);
    release(traffic);
  }
}

// A move or a start may have held these before the host turned out to be asleep.
void Dispatcher::answer_ignored_visits(HostTraffic& traffic) const {
  if (traffic.held.empty() || !table_.needs_wake(traffic.host)) return;
  for (auto next = traffic.held.begin(); next != traffic.held.end();) {
    if (Visit& visit = **next++; !visit.use_) visit.refuse(refusal_for(visit.look_up().kind));
  }
}

void Dispatcher::sweep() {
  for (const auto& [host, traffic] : traffic_) {
    if (traffic->used_at) table_.note_used(host, traffic->uses > 0 ? monotonic_now() : *traffic->used_at);
  }
  std::erase_if(traffic_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

DozeAnswer Dispatcher::doze(const DozeRequest& request) {
  if (const auto found = traffic_.find(request.host.str()); found != traffic_.end() && !request.forced) {
    const HostTraffic& traffic = *found->second;
    if (traffic.uses > 0) return {false, request.idle_for};
    // An ignored request is not cut short, unless it has become a stream.
    if (!traffic.held.empty() || in_flight({request.host}) > 0) return {false, longest_retry};
    if (traffic.used_at) table_.note_used(traffic.host, *traffic.used_at);
  }
  return table_.doze(request, monotonic_now());
}

std::vector<HostName> Dispatcher::wanted_wakes() const {
  std::multimap<Clock::time_point, HostName> by_arrival;
  for (const auto& [host, traffic] : traffic_) {
    if (traffic->held.empty() || !table_.needs_wake(host)) continue;
    if (const Result<HostName> name = HostName::parse(host))
      by_arrival.emplace(traffic->held.front()->arrived_, *name);
  }
  std::vector<HostName> hosts;
  hosts.reserve(by_arrival.size());
  for (const auto& [arrived, host] : by_arrival) hosts.push_back(host);
  return hosts;
}

int64_t Dispatcher::in_flight(const InFlightQuery& query) const {
  const auto found = traffic_.find(query.host.str());
  if (found == traffic_.end()) return 0;
  const Clock::time_point now = Clock::now();
  return std::ranges::count_if(found->second->in_flight, [&](const Visit* visit) {
    return visit->counted_from_ + query.older_than <= now && now < visit->counted_until_;
  });
}

}  // namespace rehome::edge
