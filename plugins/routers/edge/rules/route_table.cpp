#include "plugins/routers/edge/rules/route_table.h"

#include "plugins/routers/edge/address.h"

namespace rehome::edge {
namespace {

// The agent never backs off for longer, so a later time is due to a clock that was set back.
constexpr Duration longest_wake_backoff = 2min;

Duration backoff_left(const Route& route) {
  const Duration left = route.retry_wake_at ? *route.retry_wake_at - Time::now() : 0ms;
  return left > longest_wake_backoff ? 0ms : std::max(left, 0ms);
}

}  // namespace

RouteTable::RouteTable(const Settings& settings, const Snapshot& snapshot)
    : box_(settings.box),
      is_complete_(snapshot.complete),
      sleep_(snapshot.sleep),
      lost_use_at_(snapshot.lost_use_at) {
  for (const std::string& address : {settings.listen, settings.peer_listen})
    own_ports_.push_back(Endpoint::parse(address).value_or(Endpoint()).port);
  for (const Route& route : snapshot.routes) give_port(routes_[route.host.str()] = route, route.port);
  for (const HostPort& claim : snapshot.claims) claims_[claim.port] = claim.host;
  for (const Peer& peer : snapshot.saved.peers) set_peer(peer);
  for (const auto& [host, at] : snapshot.saved.forwarded) forwarded_[host.str()] = at;
  for (const auto& [host, until] : snapshot.saved.leases) leases_[host] = until;
  for (const StandIn& stand_in : snapshot.saved.stand_ins) {
    if (std::ranges::count(settings.stand_in, stand_in.app) > 0) set_stand_in(stand_in);
  }
}

bool RouteTable::is_apps_port(const Route& route) const {
  const auto claim = claims_.find(route.port);
  const auto stand_in = stand_ins_.find(route.port);
  return (claim == claims_.end() || claim->second == route.host) &&
         (stand_in == stand_ins_.end() || !stand_in->second.active) &&
         std::ranges::count(own_ports_, route.port) == 0;
}

bool RouteTable::has_port(const std::string& host, int64_t port) const {
  const auto found = routes_.find(host);
  return found != routes_.end() && found->second.port == port && is_apps_port(found->second);
}

Destination RouteTable::way_to_holder(const Route& route, int64_t known_to_sender) const {
  using Kind = Destination::Kind;
  const std::vector<std::string>* addresses = addresses_of(route.holder);
  if (route.revision <= known_to_sender || addresses == nullptr) return {Kind::hold};
  // A move may still come back here.
  if (addresses->empty()) return {route.moving ? Kind::hold : Kind::no_path, 0, route.holder};
  return {Kind::peer, 0, route.holder, route.revision};
}

// An uptime checker is told of a failed wake for as long as the app has not been healthy since.
Destination RouteTable::way_to_sleeper(const Route& route, bool may_wake) const {
  using Kind = Destination::Kind;
  if (is_agent_away_ && !may_wake) return {Kind::wake_failed};
  if (route.retry_wake_at && (!route.asleep || !may_wake || backoff_left(route) > 0ms))
    return {Kind::wake_failed};
  return {may_wake ? Kind::hold : Kind::asleep};
}

Destination RouteTable::destination(const std::string& host, int64_t known_to_sender, bool may_wake) const {
  using Kind = Destination::Kind;
  const auto found = routes_.find(host);
  if (found == routes_.end()) return {is_complete_ && known_to_sender == 0 ? Kind::unknown : Kind::hold};
  const Route& route = found->second;
  const bool is_behind = route.revision < known_to_sender;
  if (route.wish == Wish::deleted) return {is_behind ? Kind::hold : Kind::unknown};
  if (route.wish == Wish::stopped) return {is_behind ? Kind::hold : Kind::stopped};
  if (route.holder != box_) return way_to_holder(route, known_to_sender);
  if (route.paused || route.starting) return {Kind::hold};
  if (route.asleep || route.retry_wake_at) return way_to_sleeper(route, may_wake);
  if (route.port == 0) return {route.moving || is_behind ? Kind::hold : Kind::stopped};
  return is_apps_port(route) ? Destination{Kind::app, route.port} : Destination{Kind::hold};
}

void RouteTable::give_port(Route& route, int64_t port) {
  if (route.port != port) {
    users_.erase(route.port);
    if (const auto claim = claims_.find(route.port); claim != claims_.end() && claim->second == route.host)
      claims_.erase(claim);
  }
  route.port = port;
  if (port == 0) return;
  const HostName earlier = std::exchange(users_[port], route.host);
  if (const auto other = routes_.find(earlier.str()); earlier != route.host && other != routes_.end())
    other->second.port = 0;
}

void RouteTable::end_stand_in(const HostName& host, bool even_if_active) {
  std::erase_if(stand_ins_, [&](const auto& entry) {
    return entry.second.host == host && (even_if_active || !entry.second.active);
  });
}

void RouteTable::update_one(const HostRoute& told) {
  const auto [found, is_new] =
      routes_.try_emplace(told.host.str(), Route{.host = told.host, .holder = told.holder});
  Route& route = found->second;
  const bool is_moving = told.revision == 0 ? told.row_held : told.state != State::none;
  const bool is_other_instance = !route.incarnation.empty() && route.incarnation != told.incarnation.str();
  if (is_new) {
    // The pauses and resumes of a move in flight went to an earlier process. An app on trial has been
    // resumed, or is about to be.
    route.paused = told.row_held && told.state != State::probing;
    route.moving = is_moving;
  }
  if (told.revision == 0) {
    if (is_other_instance) return;
  } else if (is_other_instance || told.generation >= route.generation) {
    // A box that becomes the holder in a move has no app to send requests to until route.resume.
    if (route.holder != told.holder) route.paused = told.holder == box_;
    if (!is_moving && !told.row_held) route.paused = false;
    route.holder = told.holder;
    if (told.holder != box_) holders_.insert(told.holder);
    route.generation = told.generation;
    route.revision = told.revision;
    route.wish = told.wish;
    route.moving = is_moving;
    const bool rests_here = told.holder == box_ && !is_moving && !told.row_held;
    if (rests_here || is_other_instance || told.wish == Wish::deleted) {
      end_stand_in(told.host, true);
      forwarded_.erase(told.host.str());
    }
  } else {
    // route.point has overtaken this update.
    return;
  }
  route.incarnation = told.incarnation.str();
  route.app = told.app.str();
  route.starting = told.starting;
  route.asleep = told.asleep;
  route.retry_wake_at = told.retry_wake_at;
  give_port(route, told.port);
}

void RouteTable::update(const RouteUpdate& update) {
  for (const HostRoute& told : update.routes) update_one(told);
  sleep_ = update.sleep;
  is_complete_ = is_complete_ || update.complete || update.completes;
  if (!update.complete) return;
  std::set<HostName> listed;
  for (const HostRoute& told : update.routes) listed.insert(told.host);
  for (auto entry = routes_.begin(); entry != routes_.end();) {
    const bool is_gone = !listed.contains(entry->second.host);
    if (is_gone) {
      give_port(entry->second, 0);
      end_stand_in(entry->second.host, true);
    }
    entry = is_gone ? routes_.erase(entry) : std::next(entry);
  }
}

Route& RouteTable::route_of(const MoveMoment& moment) {
  return routes_.try_emplace(moment.host.str(), Route{.host = moment.host, .holder = box_, .moving = true})
      .first->second;
}

void RouteTable::pause(const MoveMoment& moment) { route_of(moment).paused = true; }

void RouteTable::point(const MoveMoment& moment) {
  Route& route = route_of(moment);
  if (moment.generation < route.generation) return;
  route.holder = box_;
  route.generation = moment.generation;
  give_port(route, moment.port);
}

void RouteTable::resume(const MoveMoment& moment) {
  Route& route = route_of(moment);
  if (moment.generation < route.generation) return;
  route.paused = route.starting = false;
  end_stand_in(moment.host, false);
}

// A stand-in for another host keeps its port, since that host's clients would otherwise reach this app.
void RouteTable::claim_port(const HostPort& claim) {
  end_stand_in(claim.host, true);
  leases_.erase(claim.host);
  claims_[claim.port] = claim.host;
  if (const auto found = routes_.find(claim.host.str()); found != routes_.end()) {
    found->second.starting = true;
    found->second.asleep = false;
    give_port(found->second, claim.port);
  }
}

bool RouteTable::forget_starts() {
  bool had_any = false;
  for (auto& [host, route] : routes_) had_any = std::exchange(route.starting, false) || had_any;
  return had_any;
}

void RouteTable::note_forwarded(const std::string& host, Time at) { forwarded_[host] = at; }

const SleepRules* RouteTable::sleep_rules_of(const std::string& host) const {
  const auto route = sleep_.empty() ? routes_.end() : routes_.find(host);
  const auto rules = route != routes_.end() ? sleep_.find(route->second.app) : sleep_.end();
  return rules != sleep_.end() ? &rules->second : nullptr;
}

bool RouteTable::needs_wake(const std::string& host) const {
  return destination(host, 0, false).kind == Destination::Kind::asleep ||
         (destination(host, 0, false).kind == Destination::Kind::wake_failed &&
          destination(host).kind == Destination::Kind::hold);
}

Duration RouteTable::time_to_next_wake(const std::string& host) const {
  const auto found = routes_.find(host);
  return found != routes_.end() ? backoff_left(found->second) : 0ms;
}

void RouteTable::note_used(const std::string& host, Duration at) {
  if (const auto found = routes_.find(host); found != routes_.end()) found->second.used_at = at;
}

bool RouteTable::set_lease(const AwakeLease& lease) {
  const auto found = routes_.find(lease.host.str());
  if (found == routes_.end() || found->second.asleep || found->second.holder != box_) return false;
  leases_[lease.host] = lease.until;
  return true;
}

DozeAnswer RouteTable::doze(const DozeRequest& request, Duration now) {
  const auto found = routes_.find(request.host.str());
  // A process that has just started has not been sent its routes yet.
  if (found == routes_.end()) return {false, 1s};
  Route& route = found->second;
  const std::optional<Duration> used_at = std::max(route.used_at, lost_use_at_);
  Duration left = used_at ? *used_at + request.idle_for - now : 0ms;
  if (const auto lease = leases_.find(request.host); lease != leases_.end()) {
    lease->second = std::min(lease->second, Time::now() + longest_awake_lease);
    // The app may end its lease early.
    left = std::max(left, std::min(lease->second - Time::now(), std::max<Duration>(request.idle_for, 1s)));
  }
  if (left > 0ms && !request.forced) return {false, left};
  leases_.erase(request.host);
  route.asleep = true;
  return {true};
}

const std::vector<std::string>* RouteTable::addresses_of(const BoxName& box) const {
  const auto found = peers_.find(box);
  return found != peers_.end() ? &found->second : nullptr;
}

std::vector<BoxName> RouteTable::holders_without_address() const {
  std::vector<BoxName> boxes;
  std::ranges::copy_if(holders_, std::back_inserter(boxes),
                       [this](const BoxName& box) { return !peers_.contains(box); });
  return boxes;
}

std::vector<Peer> RouteTable::peers() const {
  std::vector<Peer> all;
  all.reserve(peers_.size());
  for (const auto& [box, addresses] : peers_) all.push_back({box, addresses});
  return all;
}

SavedState RouteTable::saved_state() const {
  SavedState state{.peers = peers()};
  for (const auto& [port, stand_in] : stand_ins_) state.stand_ins.push_back(stand_in);
  for (const auto& [host, at] : forwarded_) {
    if (const Result<HostName> name = HostName::parse(host)) state.forwarded.push_back({*name, at});
  }
  state.leases = leases();
  return state;
}

std::vector<AwakeLease> RouteTable::leases() const {
  std::vector<AwakeLease> current;
  for (const auto& [host, until] : leases_) {
    if (until > Time::now()) current.push_back({host, until});
  }
  return current;
}

Snapshot RouteTable::snapshot(const SnapshotRequest& request) const {
  Snapshot all{
      .saved = saved_state(), .complete = is_complete_, .sleep = sleep_, .lost_use_at = lost_use_at_};
  if (request.without_routes) return all;
  for (const auto& [host, route] : routes_) all.routes.push_back(route);
  for (const auto& [port, host] : claims_) all.claims.push_back({host, port});
  return all;
}

}  // namespace rehome::edge
