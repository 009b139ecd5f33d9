// The edge process as a whole. It serves connections on the event loop, and answers the plugin's requests on
// a second thread, which hands each to the loop once it is decoded.
#pragma once

#include "plugins/routers/edge/server/listeners.h"
#include "sdk/internal/os/unix_socket.h"

namespace rehome::edge {

class Server {
 public:
  // `control` listens at the path that `control_file` has open. The process ends when that path is removed.
  Server(Fd control, File control_file)
      : control_(std::move(control)), control_file_(std::move(control_file)) {}

  // Runs until the process exits.
  void run();

 private:
  // What exists from verbs::start on.
  struct Started {
    Started(Loop& loop, const Start& start) : proxy(loop, start.settings, start.snapshot), listeners(proxy) {}
    Proxy proxy;
    Listeners listeners;
  };
  // Runs on the loop. It takes the request's descriptors, and leaves those of the answer in their place.
  using Work = std::function<Result<Value>(std::vector<Fd>&)>;

  // These two run on the second thread.
  void answer_requests();
  Result<Work> work_for(const ControlRequest& request);

  template <class Args, class Answer, class Handle>
  void handle(const Verb<Args, Answer>& verb, Handle handler);
  void declare_process_verbs();
  void declare_route_verbs();
  Started& started() { return *started_; }
  void review();
  Async<> run_trial(PeerTrial trial);
  Async<> sweep_forever();

  Fd control_;
  File control_file_;
  std::map<std::string, std::function<Result<Work>(const Value&)>> verbs_;  // Fixed once run() has begun.
  Loop loop_;
  std::unique_ptr<Started> started_;
  std::map<std::string, std::optional<std::string>> trials_;  // By id: the outcome, once there is one.
  Stopwatch since_news_;  // The plugin's service asks several times a second.
};

}  // namespace rehome::edge
