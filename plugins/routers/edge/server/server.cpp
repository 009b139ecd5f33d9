#include "plugins/routers/edge/server/server.h"

#include <boost/asio/post.hpp>
#include <future>
#include <thread>

namespace rehome::edge {
namespace {

// After this long without a request from the plugin's service, the agent is taken to be away.
constexpr Duration agent_absence = 2s;
constexpr Duration start_timeout = 1min;
constexpr Duration control_timeout = 5s;

}  // namespace

// `handler` takes the arguments and the descriptors, and returns the answer.
template <class Args, class Answer, class Handle>
void Server::handle(const Verb<Args, Answer>& verb, Handle handler) {
  verbs_[verb.name] = [handler](const Value& value) -> Result<Work> {
    return [handler, args = TRY(decode<Args>(value))](std::vector<Fd>& descriptors) -> Result<Value> {
      if constexpr (std::is_same_v<Answer, Nothing>) {
        handler(args, descriptors);
        return Value();
      } else {
        return encode<Answer>(handler(args, descriptors));
      }
    };
  };
}

void Server::review() {
  started().listeners.review();
  started().proxy.upstreams.sweep();
  started().proxy.dispatcher.review();
}

void Server::declare_process_verbs() {
  using Descriptors = std::vector<Fd>;
  handle(verbs::start, [this](const Start& start, Descriptors& sockets) {
    if (started_) return;
    started_ = std::make_unique<Started>(loop_, start);
    if (!started().proxy.upstreams.has_identity()) std::_Exit(EXIT_FAILURE);
    started().listeners.add(start.snapshot.listeners, std::exchange(sockets, {}));
    review();
  });
  handle(verbs::snapshot, [this](const SnapshotRequest& request, Descriptors& sockets) {
    Snapshot snapshot = started().proxy.dispatcher.table().snapshot(request);
    snapshot.counters = started().proxy.dispatcher.counters();
    snapshot.listeners = started().listeners.addresses();
    sockets = started().listeners.copies();
    return snapshot;
  });
  handle(verbs::retire, [this](Nothing, Descriptors&) {
    started().proxy.is_retired = true;
    started().listeners.review();
  });
  handle(verbs::status, [this](Nothing, Descriptors&) {
    Proxy& proxy = started().proxy;
    EdgeStatus status{
        !proxy.is_retired,       digest_of(proxy.settings),  {}, started().listeners.addresses(),
        proxy.dispatcher.held(), proxy.dispatcher.counters()};
    for (const auto& [port, stand_in] : proxy.dispatcher.table().stand_ins())
      status.stand_ins.push_back(stand_in);
    status.peers = proxy.dispatcher.table().peers();
    status.leases = proxy.dispatcher.table().leases();
    return status;
  });
  handle(verbs::news, [this](Nothing, Descriptors&) {
    since_news_ = {};
    Proxy& proxy = started().proxy;
    proxy.dispatcher.table().set_agent_away(false);
    for (const BoxName& box : proxy.dispatcher.table().holders_without_address())
      proxy.upstreams.want_peer(box);
    News news = proxy.upstreams.take_news();
    news.wanted_wakes = proxy.dispatcher.wanted_wakes();
    return news;
  });
  handle(verbs::doorbell, [this](Nothing, Descriptors& passed) {
    if (!passed.empty()) started().proxy.dispatcher.set_doorbell(std::move(passed.front()));
    passed.clear();
  });
  handle(verbs::saved_state,
         [this](Nothing, Descriptors&) { return started().proxy.dispatcher.table().saved_state(); });
  handle(verbs::try_peer, [this](const PeerTrial& trial, Descriptors&) {
    const auto [found, is_new] = trials_.try_emplace(trial.id);
    if (is_new) loop_.spawn(run_trial(trial));
    return found->second ? trials_.extract(found).mapped() : std::nullopt;
  });
}

void Server::declare_route_verbs() {
  using Descriptors = std::vector<Fd>;
  const auto changing = [this]<class Args>(void (RouteTable::*change)(const Args&)) {
    return [this, change](const Args& args, Descriptors&) {
      (started().proxy.dispatcher.table().*change)(args);
      review();
    };
  };
  handle(verbs::update, changing(&RouteTable::update));
  handle(verbs::pause, changing(&RouteTable::pause));
  handle(verbs::point, changing(&RouteTable::point));
  handle(verbs::resume, changing(&RouteTable::resume));
  handle(verbs::claim_port, changing(&RouteTable::claim_port));
  handle(verbs::set_peer, changing(&RouteTable::set_peer));
  handle(verbs::stand_in, [this](const StandInSockets& message, Descriptors& sockets) {
    started().proxy.dispatcher.table().set_stand_in(message.stand_in);
    started().listeners.add(message.listeners, std::exchange(sockets, {}));
    review();
  });
  handle(verbs::doze, [this](const DozeRequest& request, Descriptors&) {
    const DozeAnswer answer = started().proxy.dispatcher.doze(request);
    // This closes the idle connections to the app, which could delay its exit.
    if (answer.is_holding) review();
    return answer;
  });
  handle(verbs::in_flight, [this](const InFlightQuery& query, Descriptors&) {
    return started().proxy.dispatcher.in_flight(query);
  });
}

Async<> Server::run_trial(PeerTrial trial) {
  std::string problem = co_await started().proxy.upstreams.try_peer(trial.peer);
  trials_[trial.id] = std::move(problem);
}

Result<Server::Work> Server::work_for(const ControlRequest& request) {
  const auto found = verbs_.find(request.verb);
  if (found == verbs_.end()) return failure(Code::invalid, "it is of an older release");
  return found->second(request.args);
}

void Server::answer_requests() {
  // Held so that a request can be answered even when clients have taken all other descriptors.
  for (Fd spare(::dup(STDIN_FILENO));; spare = Fd(::dup(STDIN_FILENO))) {
    pollfd waiting{control_.get(), POLLIN};
    ::poll(&waiting, 1, -1);
    spare = Fd();
    const Fd connection(::accept4(control_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    limit_waits(connection, control_timeout);
    Result<Parcel> parcel = receive_parcel(connection);
    const Result<ControlRequest> request =
        parse_json(parcel ? parcel->bytes : "").and_then(decode<ControlRequest>);
    if (!request) continue;
    const Result<Value> answer = work_for(*request).and_then([&](const Work& work) {
      std::promise<Result<Value>> promise;
      std::future<Result<Value>> done = promise.get_future();
      asio::post(loop_.executor(), [&, outcome = std::move(promise)]() mutable {
        // The agent has died between starting this process and giving it its settings.
        if (!started_ && request->verb != verbs::start.name) std::_Exit(EXIT_SUCCESS);
        outcome.set_value(work(parcel->descriptors));
      });
      return done.get();
    });
    parcel->bytes = to_json(encode(answer ? ControlReply{"", *answer} : ControlReply{answer.error().reason}));
    static_cast<void>(send_parcel(connection, *parcel));
  }
}

Async<> Server::sweep_forever() {
  while (true) {
    co_await loop_.sleep(loop_.has_streams() ? 100ms : 250ms);
    const Result<struct stat> control = control_file_.status();
    const bool is_needed =
        started_ ? !started().proxy.is_retired || loop_.has_streams() : since_news_.elapsed() < start_timeout;
    if (!is_needed || (control && control->st_nlink == 0)) std::_Exit(EXIT_SUCCESS);
    if (!started_) continue;
    loop_.sweep();
    started().proxy.upstreams.sweep();
    started().proxy.dispatcher.sweep();
    if (since_news_.elapsed() < agent_absence) continue;
    since_news_ = {};
    started().proxy.dispatcher.table().set_agent_away(true);
    if (started().proxy.dispatcher.table().forget_starts()) review();
  }
}

void Server::run() {
  declare_process_verbs();
  declare_route_verbs();
  std::thread([this] { answer_requests(); }).detach();
  loop_.spawn(sweep_forever());
  loop_.run();
}

}  // namespace rehome::edge
