#include "tests/sim/edge.h"

#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

using Way = edge::Destination::Kind;

// These are the real edge's.
constexpr Duration look_interval = 200ms;
constexpr Duration agent_absence = 2s;
constexpr Duration longest_drain = 30s;

Duration monotonic_time() { return std::chrono::floor<Duration>(scheduler().now()); }

// Calls the table of the caller's box, if an edge runs there.
template <auto change, class Args>
Status tell_edge(Call& /*call*/, const Args& args) {
  scheduler().sleep(dice().between(20us, 2ms));
  if (const std::shared_ptr<Edge> running = world().own_box().edge) {
    (running->table.*change)(args);
    if (running->table.destination(host.str(), 0, false).kind == Way::wake_failed)
      world().sleep_judge.see_failed_wake();
    scheduler().wake(running.get());
  }
  return {};
}

// Returns whether all requests in flight have ended in time.
Result<bool> drain_requests(Call& call) {
  const Box& box = world().own_box();
  for (const Deadline deadline(std::min(longest_drain, call.time_left() * 9 / 10));; scheduler().sleep(5ms)) {
    if (!box.edge || box.edge->in_flight == 0) return true;
    if (deadline.passed()) return false;
    TRY(call.check_not_cancelled());
  }
}

Status pause_route(Call& call, const MoveMoment& moment) {
  TRY(tell_edge<&edge::RouteTable::pause>(call, moment));
  TRY(drain_requests(call));
  return {};
}

Result<DozeAnswer> doze_route(Call& call, const DozeRequest& request) {
  scheduler().sleep(dice().between(20us, 2ms));
  const std::shared_ptr<Edge> running = world().own_box().edge;
  if (!running) return waiting(Code::unavailable, "the edge does not run");
  if (running->visits > 0 && !request.forced) return DozeAnswer{false, request.idle_for};
  const DozeAnswer answer = running->table.doze(request, monotonic_time());
  if (!answer.is_holding) return answer;
  world().sleep_judge.see_doze();
  return TRY(drain_requests(call)) ? answer : DozeAnswer();
}

// One request at one edge.
class Visit {
 public:
  Visit(Box& box, int64_t known_to_sender) : box_(box), edge_(box.edge), known_to_sender_(known_to_sender) {
    ++edge_->visits;
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    --edge_->visits;
    edge_->table.note_used(host.str(), monotonic_time());
  }

  // NOLINTNEXTLINE(misc-no-recursion): a request is forwarded again only on a newer record.
  Reply serve(Micros work) {
    while (is_connected()) {
      if (scheduler().now() < box_.machine.frozen_until) {
        scheduler().sleep(look_interval);
        continue;
      }
      const edge::Destination found = edge_->table.destination(host.str(), known_to_sender_);
      if (found.kind == Way::app && box_.listens_on(found.port)) return pass_to_app(work);
      if (Box* peer = found.kind == Way::peer ? world().find(found.peer) : nullptr; peer && peer->edge) {
        scheduler().sleep(dice().between(100us, 10ms));
        if (!peer->edge) continue;
        return Visit(*peer, found.revision).serve(work);
      }
      if (found.kind == Way::wake_failed) return Reply::wake_failed;
      if (found.kind == Way::stopped) return Reply::stopped;
      if (found.kind != Way::hold && found.kind != Way::app && found.kind != Way::peer)
        return Reply::no_route;
      hold(found.kind == Way::app ? 10ms : look_interval);
    }
    return Reply::cut;
  }

 private:
  bool is_connected() const { return box_.edge == edge_; }

  void hold(Micros longest) {
    if (box_.runs_agent()) agent_seen_at_ = scheduler().now();
    if (scheduler().now() > agent_seen_at_ + agent_absence) edge_->table.forget_starts();
    const bool needs_wake = edge_->table.needs_wake(host.str());
    if (!std::exchange(has_rung_, needs_wake) && needs_wake) scheduler().wake(&box_.doorbell);
    ++edge_->held;
    scheduler().wait(edge_.get(), scheduler().now() + longest);
    --edge_->held;
  }

  Reply pass_to_app(Micros work) {
    const Process& app = *box_.app;
    const auto request = box_.inbox.emplace_back(std::make_shared<AppRequest>(work));
    ++edge_->in_flight;
    scheduler().wake(&box_.inbox);
    while (!request->is_answered && app.is_alive && is_connected())
      scheduler().wait(request.get(), scheduler().now() + look_interval);
    --edge_->in_flight;
    if (is_connected()) SleepJudge::see_use(box_);
    return request->is_answered ? Reply::served : Reply::cut;
  }

  Box& box_;
  std::shared_ptr<Edge> edge_;
  int64_t known_to_sender_;
  Micros agent_seen_at_ = scheduler().now();
  bool has_rung_ = false;
};

}  // namespace

Edge::Edge(const Box& box) : table({.box = BoxName::parse(box.name()).value()}, {}) {
  for (const Box& peer : world().boxes) table.set_peer({BoxName::parse(peer.name()).value(), {peer.name()}});
}

void provide_router(Provider& provider) {
  provider.provide(hooks::route_update, tell_edge<&edge::RouteTable::update, RouteUpdate>);
  provider.provide(hooks::route_point, tell_edge<&edge::RouteTable::point, MoveMoment>);
  provider.provide(hooks::route_resume, tell_edge<&edge::RouteTable::resume, MoveMoment>);
  provider.provide(hooks::route_claim_port, tell_edge<&edge::RouteTable::claim_port, HostPort>);
  provider.provide(hooks::route_pause, pause_route);
  provider.provide(hooks::route_doze, doze_route);
}

Duration tend_edge(Context& context, Box& box) {
  if (!box.edge) {
    box.edge = std::make_shared<Edge>(box);
    static_cast<void>(context.call(hooks::resend_routes, {}));
  }
  if (box.edge->held == 0) return Task::no_deadline;
  if (box.edge->table.needs_wake(host.str())) {
    world().sleep_judge.see_wake_asked();
    static_cast<void>(context.call(hooks::wake, {{host}}));
  }
  return look_interval;
}

void kill_edge(Box& box) {
  if (const std::shared_ptr<Edge> dead = std::exchange(box.edge, nullptr)) scheduler().wake(dead.get());
  box.last_used = 0us;
  scheduler().after(look_interval, [&box] { scheduler().wake(&box.doorbell); });
}

void send_request(Box& entry, Micros work) {
  if (!entry.edge) return;
  SleepJudge& judge = world().sleep_judge;
  judge.see_request();
  scheduler().start_process(world().desk->machine, "client", [&judge, &entry, work] {
    judge.see_reply(entry.edge ? Visit(entry, 0).serve(work) : Reply::cut);
  });
}

}  // namespace rehome::sim
