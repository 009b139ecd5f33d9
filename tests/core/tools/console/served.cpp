#include "tests/core/tools/console/served.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

namespace rehome::testing {
namespace {

class RecordingMoveApi final : public MoveApi {
 public:
  RecordingMoveApi(Served& served, Task& task, std::string name)
      : served_(served), task_(task), name_(std::move(name)) {}

  Refusable<View> status(const HostName& host) override { return note(text("status {}", host)); }
  Refusable<MoveList> list() override { return MoveList{{TRY(note("list"))}}; }
  Refusable<std::vector<Event>> log(const HostName& host) override {
    TRY(note(text("log {}", host)));
    return std::vector{Event{host, Incarnation::random(), 7, MoveId::random()}};
  }
  Refusable<Plan> plan(const HostName& host, Mode mode, const Destination& to) override {
    TRY(note(text("plan {} {} {}", host, mode, shown(to))));
    return Plan{.host = host, .blockers = {{RefusalCode::no_space, "make room"}}};
  }
  Refusable<View> start(const HostName& host, Mode mode, const Destination& to) override {
    return note(text("start {} {} {}", host, mode, shown(to)));
  }
  Refusable<View> stage(const HostName& host, const Destination& to) override {
    return note(text("stage {} {}", host, shown(to)));
  }
  Refusable<View> give(const HostName& host, Verb verb) override { return note(text("{} {}", verb, host)); }
  Refusable<View> resolve(const HostName& host, const ResolveRequest& request) override {
    return note(text("resolve {} {}{}", host, request.resolution, request.yes ? " yes" : ""));
  }
  void await_change(Duration /*timeout*/) override {}

 private:
  static std::string shown(const Destination& to) {
    return text("{}/{}/{}", to.box.value_or(""), to.region.value_or(""), to.to.value_or(""));
  }

  Refusable<View> note(std::string_view call) {
    served_.note(text("{}: {}", name_, call));
    TRY(served_.on_api_call(task_));
    return View{.host = shop(), .requested_by = name_, .holder = served_.box.config().box.name};
  }

  Served& served_;
  Task& task_;
  std::string name_;
};

}  // namespace

Served::Served(const std::string& settings)
    : box(text("log_level: error\nconsole: {{listen: \"127.0.0.1:0\"{}}}", settings)),
      tokens(box.context(), box.key()),
      operator_token(token_for("ops", "operator")),
      wiring(box.config()) {
  const auto open_api = [this](Task& task, const std::string& name) {
    return std::make_unique<RecordingMoveApi>(*this, task, name);
  };
  server.emplace(must(start_console(wiring, {}, open_api)));
}

std::string Served::token_for(std::string_view name, std::string_view role) const {
  return granted(tokens.create(must(TokenName::parse(name)), must(TokenRole::parse(role))));
}

uint16_t Served::port() const {
  const std::string url = server->url();
  return static_cast<uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
}

std::vector<std::string> Served::asked() {
  const Lock lock(mutex_);
  return asked_;
}

void Served::note(std::string line) {
  const Lock lock(mutex_);
  asked_.push_back(std::move(line));
}

RawClient::RawClient(uint16_t port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const timeval limit{.tv_sec = 60};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error("cannot connect");
  }
}

bool RawClient::send(std::string_view bytes) const {
  return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) ==
         static_cast<ssize_t>(bytes.size());
}

std::string RawClient::receive(std::string_view wanted) const {
  std::string received;
  std::array<char, 4096> chunk{};
  while (wanted.empty() || received.find(wanted) == std::string::npos) {
    const ssize_t count = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (count < 0 && errno == EAGAIN) throw std::runtime_error("the server neither answers nor hangs up");
    if (count <= 0) break;
    received.append(chunk.data(), static_cast<size_t>(count));
  }
  return received;
}

}  // namespace rehome::testing
